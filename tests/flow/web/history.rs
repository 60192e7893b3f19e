//! The page shows what has happened to a step, and not just its latest state.

use super::{CHOICE, STATUS, project};
use crate::limits::PRICED;
use crate::support::{Sandbox, wait_until};
use indoc::indoc;

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn earlier_rounds_stay_readable_and_the_rows_add_up() {
    let agent = format!(
        "echo Working on $FLOW_STEP >&2; [ $FLOW_STEP != sub/write ] || echo $FLOW_ATTEMPT >> file\n{PRICED}"
    );
    let sandbox = Sandbox::new()
        .stand_in("claude", &agent)
        .file("../items", r#"{"items": [{"id": "a"}, {"id": "b"}]}"#)
        .playbook("inner", "roles.worker.tools = 'edit'\nsteps.write = { role = 'worker', prompt = 'Go' }")
        .job(indoc! {r#"
            steps.plan = { role = "reader", prompt = "Plan" }
            steps.list = { needs = "plan", run = "cat $SANDBOX/items", schema = { type = "object" } }
            steps.each = { role = "reader", needs = "list", for_each = "steps.list.data.items", prompt = "Go" }
            steps.sub = { needs = "each", playbook = "inner" }
            steps.ship = { gate = "Ship it?", needs = "sub", revise = "plan" }
        "#})
        .git();
    sandbox.run(&["run", "job"]).code(3);
    sandbox.write("../items", r#"{"items": [{"id": "c"}]}"#);
    sandbox
        .run(&["resume", "--answer", "ship=revise:Only c"])
        .code(3);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    for address in [
        browser.evaluate("location.href").as_str().unwrap(),
        &sandbox.saved_report(),
    ] {
        browser.open(address).sees(".heading .cost", "$7.00");
        let rows = browser
            .texts("a.row b")
            .into_iter()
            .zip(browser.texts("a.row .cost"));
        assert_eq!(
            Vec::from_iter(rows.map(|(name, cost)| format!("{name} {cost}"))).join(", "),
            "plan $2.00, list , each $3.00, c $1.00, a $1.00, b $1.00, sub $2.00, write $2.00, ship "
        );
        assert!(
            !browser
                .texts("a.row[aria-label^=sub] .time")
                .contains(&String::new())
        );
        browser
            .click("a.row.dropped", "a")
            .sees(".detail .prose", "pass")
            .click(".tabs a", "Log")
            .sees(".log", "Working on each[a]")
            .click("a.row", "list")
            .sees(".detail .prose", "\"c\"")
            .click(".attempts a", "Attempt 1")
            .sees(".detail .prose", "\"b\"")
            .click("a.row", "sub")
            .click(".tabs a", "Diff")
            .sees(".line.added", "2");
        assert_eq!(browser.texts(".line.added"), ["1", "2"]);
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_earlier_attempt_and_a_review_that_sent_work_back_show_their_own_results() {
    let agent = indoc! {r#"
        case $FLOW_STEP.$FLOW_ATTEMPT in
          build.1) echo First try ;;
          build.2) await go; echo 'STATUS: failed' ;;
          review.*) echo It lacks a header ;;
        esac
    "#};
    let sandbox = Sandbox::new().agent(agent).job(indoc! {r#"
        steps.build = { role = "reader", prompt = "Go", rework = 0 }
        steps.review = { role = "reader", prompt = "Go", needs = "build", revise = "build", accept.expr = "false" }
    "#});
    let _run = sandbox.detach(&["run", "job"]);
    wait_until("the work is sent back", || {
        sandbox.exists("../build.2.brief")
    });
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("&step=review&part=Answer");
    browser.sees(".detail .prose", "It lacks a header");
    sandbox.write("../go", "");
    browser
        .click("a.row.failed", "build")
        .sees(".detail .title .pill", "failed")
        .click(".attempts a", "Attempt 1")
        .click(".tabs a", "Answer")
        .sees(".detail .prose", "First try");
    assert_eq!(browser.texts(".reason"), [""; 0]);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_card_of_a_failure_goes_once_it_is_retried() {
    let sandbox = Sandbox::new().job("steps.a.run = '[ $FLOW_ATTEMPT != 1 ] && await go'");
    let _run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    ui.browse_latest("")
        .click("a.row.failed", "a")
        .click(CHOICE, "retry")
        .sees(".row.running", "a")
        .sees_no(".reply", "");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_killed_run_keeps_the_time_that_it_has_worked() {
    let sandbox = Sandbox::new().job("steps.work.run = 'await go'");
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_for_stderr("work");
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    let have_time = "[...document.querySelectorAll('.heading .time, a.row .time')]
        .filter(time => parseFloat(time.textContent) >= 1).length == 2";
    browser.wait_until(&have_time.replace(">= 1", ">= 2"));
    flow.kill();
    browser.sees(STATUS, "interrupted").wait_until(have_time);
    sandbox.write("../go", "");
    browser
        .click("button", "Resume")
        .sees(STATUS, "succeeded")
        .wait_until(have_time);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_plan_that_is_edited_on_disk_is_shown_and_a_refused_save_stays_with_its_run() {
    let sandbox = project().file("../go", "");
    sandbox.run(&["run", "job", "One"]).code(3);
    let other = sandbox.latest_run();
    sandbox.run(&["run", "job", "Two"]).code(3);
    let (two, plan) = (sandbox.latest_run(), sandbox.run_dir().join("plan.md"));
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser.click("button", "Edit plan").sees(".editor", "Save");
    sandbox.write(&plan, "Edited elsewhere");
    browser
        .click("button", "Save")
        .sees(".editor .problem", "has changed since you began")
        .open(&ui.address(&format!("run={other}")))
        .sees("h1", "One")
        .click("button", "Edit plan")
        .sees(".editor", "Save");
    assert_eq!(browser.texts(".problem"), [""; 0]);

    browser
        .open(&ui.address(&format!("run={two}")))
        .sees(".editor .problem", "has changed since")
        .click("button", "Discard")
        .sees(".grounds", "Edited elsewhere");
    sandbox.write(&plan, "Edited again");
    browser
        .sees(".grounds", "Edited again")
        .sees(".edited", "plan has been edited on disk")
        .click(CHOICE, "approve")
        .sees(".reply", "Ship it?");
    assert_eq!(sandbox.read(plan), "Edited again");
}
