//! What needs a person comes first, and no run is out of reach.

use super::{CHOICE, STATUS};
use crate::limits::PRICED;
use crate::support::Sandbox;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn waiting_runs_come_first_however_many_others_there_are() {
    let sandbox = Sandbox::new()
        .job("steps.a.gate = 'Shall we {{ task }}?'")
        .playbook("quick", "steps.a.run = 'test {{ task }} != number-13'");
    sandbox.run(&["run", "job", "pause"]).code(3);
    for number in 0..101 {
        sandbox.run(&["run", "quick", &format!("number-{number}")]);
    }
    let ui = sandbox.ui(&[]);
    let browser = ui.browse("");
    browser
        .sees(".needs", "Shall we pause?")
        .sees(".total", "102 runs");
    let _waiting = sandbox.detach(&["run", "job", "wait"]);
    browser
        .sees(".needs", "Shall we wait?")
        .wait_until("document.title == '(3) flow'");
    assert_eq!(
        browser.texts(".needs .pill"),
        ["paused", "waits for you", "failed"]
    );

    browser
        .click("a", "Older")
        .sees(".paging", "Page 2 of 3")
        .has_in_view(".runs .listed [data-row]")
        .click("a", "Older")
        .click(".runs a", "pause")
        .click("a.inbox", "")
        .sees(".paging", "Page 3 of 3");
    browser
        .click("option", "failed")
        .sees(".total", "1 run")
        .sees(".runs", "number-13");
    browser
        .click("option", "Any status")
        .press("[type=search]", "", "QUICK ber-9")
        .sees(".total", "11 runs");
    browser
        .click(".runs a", "number-95")
        .sees("h1", "number-95")
        .back()
        .sees(".total", "11 runs");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn with_all_another_projects_run_appears_and_is_answered() {
    let playbook = "steps.a.gate = 'Over there?'\nsteps.b = { needs = 'a', run = 'pwd > done' }";
    let sandbox = Sandbox::new().file("../other/.flow/playbooks/job.toml", playbook);
    let (own, all) = (sandbox.ui(&[]), sandbox.ui(&["--all"]));
    let browser = all.browse("");
    browser.sees("main", "There is no run here yet");
    sandbox.run(&["-C", "../other", "run", "job"]).code(3);
    assert_eq!(own.get("inbox")["is_empty"], true);
    browser
        .sees(".needs .project", "other")
        .click(".needs a", "job")
        .click(CHOICE, "approve")
        .sees(STATUS, "succeeded");
    assert!(sandbox.read("../other/done").ends_with("/other\n"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_run_that_cannot_go_on_needs_you_until_you_act_or_dismiss_it() {
    let sandbox = Sandbox::new()
        .stand_in("claude", PRICED)
        .job("steps.a = { role = 'reader', prompt = 'Go' }\nsteps.b = { role = 'reader', prompt = 'Go', needs = 'a' }")
        .playbook("slow", "steps.a.run = 'await go'")
        .playbook("broken", "steps.a.run = 'false'")
        .playbook("write", "steps.a = { run = 'echo a > a', edit = 'a' }")
        .forge("")
        .script("../origin.git/hooks/pre-receive", "echo No pushes on Fridays; exit 1");
    sandbox
        .run(&["run", "job", "Spend", "--budget", "1"])
        .code(1);
    sandbox
        .run(&["run", "slow", "Linger", "--timeout", "100ms"])
        .code(1);
    sandbox.run(&["run", "broken", "Fail"]).code(1);
    sandbox.run(&["run", "write", "Push", "--pr"]).code(1);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse("");
    browser.wait_until("document.title == '(4) flow'");
    let needs = browser.texts(".need");
    let causes = [
        "The budget of $1.00 is spent.",
        "The run is out of time.",
        "a failed.",
    ];
    assert_eq!(needs[..3], causes);
    assert!(needs[3].contains("push"), "{needs:?}");

    browser
        .click(".needs a", "Spend")
        .sees(".banner", "The budget");
    assert_eq!(browser.texts(".banner p"), [causes[0]]);
    browser
        .click("button", "Resume")
        .press("dialog input", "", &format!("5{}", super::ENTER))
        .sees(STATUS, "succeeded")
        .click("a.inbox", "")
        .sees_no(".needs", "Spend")
        .click(".listed .dismiss", "")
        .sees_no(".needs", "Linger")
        .click("button", "Dismiss all")
        .sees(".needs", "Nothing waits for you");
    sandbox.run(&["resume", "fail"]).code(1);
    browser.sees(".needs", "a failed.");
}

#[test]
fn a_search_finds_the_end_of_a_long_task_and_no_digit_of_a_date() {
    let sandbox = Sandbox::new().job("steps.a.run = 'true {{ task }}'");
    let task = format!("{} zebra", "Mend the thing. ".repeat(50));
    sandbox.run(&["run", "job", &task]).code(0);
    let (ui, id) = (sandbox.ui(&[]), sandbox.latest_run());
    for (search, found) in [("zebra", 1), (&id, 1), (&id[..4], 0)] {
        let runs = ui.get(&format!("inbox?search={search}"))["runs"].take();
        assert_eq!(runs.as_array().unwrap().len(), found, "{search}");
    }
}
