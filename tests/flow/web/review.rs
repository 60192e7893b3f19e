//! Diffs, comments on them, and every attempt's evidence.

use super::CHOICE;
use crate::support::{Sandbox, wait_until};
use indoc::indoc;
use serde_json::json;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn every_file_is_listed_beside_an_image_and_under_its_whole_path() {
    let agent = "head -c 1800000 /dev/urandom > b.png; mkdir -p 'docs/plan b'; echo hi > 'docs/plan b/notes.md'
        for number in $(seq 38); do echo text $number > file-$number; done";
    let sandbox = Sandbox::new()
        .agent(agent)
        .job("steps.a = { role = 'worker', prompt = 'Go' }")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    for address in [
        browser.evaluate("location.href").as_str().unwrap(),
        &sandbox.saved_report(),
    ] {
        browser
            .open(address)
            .click(".tabs a", "Changes")
            .sees(".summary", "40 files changed+39");
        assert_eq!(
            browser.texts(".file .path")[..3],
            ["b.png", "docs/plan b/notes.md", "file-1"]
        );
        assert_eq!(browser.texts(".line.added").len(), 39);
        browser
            .sees(".file", "1.7 MiB")
            .click("button", "Fold all")
            .sees_no(".line", "")
            .click(".index button", "file-38")
            .sees(".line.added", "text 38");
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn each_attempt_has_its_own_answer_verdicts_log_and_diff() {
    let agent = "echo working $FLOW_ATTEMPT >&2; echo version $FLOW_ATTEMPT > file; echo Answer $FLOW_ATTEMPT";
    let step = "steps.a = { role = 'worker', prompt = 'Go', edit = 'file', accept.run = 'cat file; grep -q 3 file' }";
    let sandbox = Sandbox::new()
        .agent(agent)
        .file("file", "version 0\n")
        .job(step)
        .git();
    sandbox.run(&["run", "job"]).code(0);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    for address in [
        browser.evaluate("location.href").as_str().unwrap(),
        &sandbox.saved_report(),
    ] {
        browser.open(address);
        for (number, result) in [(1, "failed"), (2, "failed"), (3, "passed")] {
            browser
                .click(".attempts a", &format!("Attempt {number}"))
                .sees(".attempts a[aria-current]", &format!("Attempt {number}"))
                .click(".tabs a", "Answer")
                .sees(".detail .prose", &format!("Answer {number}"))
                .click(".tabs a", "Verdicts")
                .sees(".verdict pre", &format!("version {number}"))
                .sees(".verdict .pill", result)
                .click(".tabs a", "Log")
                .sees(".log", &format!("working {number}"))
                .click(".tabs a", "Diff")
                .sees(".line.removed", &format!("version {}", number - 1))
                .sees(".line.added", &format!("version {number}"));
        }
        browser
            .click("a", "All attempts")
            .sees(".line.removed", "version 0");
        browser
            .click(".tabs a", "Report")
            .sees(".prose li", "a, attempt 2, failed");
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_writers_diff_is_seen_while_it_works_and_comments_on_it_revise_it() {
    let agent = "echo first >> file; await more; echo second > other; await go";
    let playbook = indoc! {r#"
        steps.build = { role = "worker", prompt = "Go", edit = ["file", "other"] }
        steps.ship = { gate = "Ship it?", needs = "build", revise = "build" }
    "#};
    let sandbox = Sandbox::new()
        .agent(agent)
        .file("file", "old\n")
        .job(playbook)
        .git()
        .file("file", "old\nmine\n");
    let run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("&tab=Changes");
    browser
        .click(".unlanded a", "build")
        .sees(".summary", "1 file changed so far");
    assert_eq!(
        browser.texts(".line.added, .line.same"),
        ["old", "mine", "first"]
    );
    sandbox.write("../more", "");
    browser
        .sees(".line.added", "second")
        .click(".line.added .number", "")
        .keys("Not ");
    sandbox.write("../go", "");
    run.wait_at("ship");
    browser.sees(".banner", "ship waits").keys("this").reload();
    browser
        .click(".tabs a", "Changes")
        .click(".file + .file .line.added .number", "")
        .keys("Nor that");
    assert_eq!(
        browser.evaluate("[...document.querySelectorAll('.line.added + .comment textarea')].map(box => box.value)"),
        json!(["Not this", "Nor that"])
    );

    browser
        .click("button", "Send to the agent")
        .sees("dialog", "ship is answered with revise")
        .click("dialog button", "Send");
    wait_until("build is redone", || sandbox.exists("../build.2.brief"));
    // Without a reload, the page might still show the question that has just been answered.
    browser
        .sees_no("dialog", "")
        .reload()
        .click(CHOICE, "approve");
    assert_eq!(run.wait(), "succeeded");
    let note =
        "file, line 3:\n> first\n\nNot this\n\nFor build, on other, line 1:\n> second\n\nNor that";
    assert!(sandbox.read("../build.2.brief").contains(note));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_contests_entrants_are_compared_side_by_side_and_one_is_picked() {
    let playbook = indoc! {r#"
        [steps.build]
        run = "echo by {{ item.id }} > file"
        edit = "file"
        for_each = [{ id = "a" }, { id = "b" }]
        pick = "ask"
    "#};
    let sandbox = Sandbox::new().file("file", "old\n").job(playbook).git();
    sandbox.run(&["run", "job"]).code(3);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser
        .click("a", "Compare side by side")
        .sees(".entrant .added", "by a")
        .sees(".entrant .added", "by b");
    let boxes =
        "[...document.querySelectorAll('.entrant')].map(one => one.getBoundingClientRect())";
    assert_eq!(
        browser.evaluate(&format!(
            "(([a, b]) => a.top == b.top && a.right <= b.left)({boxes})"
        )),
        true
    );

    browser
        .click(".reply button:not(.first)", "b")
        .sees(".reason", "b has won")
        .sees(super::STATUS, "succeeded");
    assert_eq!(sandbox.read("file"), "by b\n");
    assert_eq!(browser.texts(".entrant .pill"), ["lost", "won"]);
    browser.sees(".entrant .added", "by a");
    browser
        .click(".tabs a", "Steps")
        .click("a.row", "build")
        .click(".tabs a", "Diff")
        .sees(".added", "by b");
    assert_eq!(browser.texts(".line.added"), ["by b"]);
}
