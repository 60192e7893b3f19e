//! An answer is for the question that was shown, and the page offers only what will happen.

use super::{CHOICE, ENTER, STATUS, project};
use crate::support::Sandbox;
use serde_json::json;

const GATES: &str =
    "steps.one.gate = 'First?'\nsteps.two.gate = 'Second?'\nsteps.three.gate = 'Third?'";

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_double_click_or_a_second_enter_answers_no_other_question() {
    let sandbox = Sandbox::new().job(GATES);
    let run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser.sees(".reply", "First?").point_at(CHOICE, "approve");
    // The page's clock stands still, so that the clicks are quick however busy the machine is.
    browser.evaluate("void (performance.now = ((now) => () => now)(performance.now()))");
    browser
        .mouse(&["pointerDown", "pointerUp", "pointerDown", "pointerUp"])
        .sees(".reply", "Second?")
        .mouse(&["pointerDown", "pointerUp"])
        .evaluate("delete performance.now");
    browser
        .sees(".reply", "Second?")
        .press(CHOICE, "approve", &ENTER.repeat(3))
        .sees(".reply", "Third?")
        .sees(".reply button:enabled", "approve")
        .keys(ENTER)
        .click("a.row", "one")
        .sees(".detail", "approve");
    assert_eq!(run.status()["waiting"], json!(["three"]));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_question_that_is_answered_elsewhere_goes_dead_and_the_next_comes_dead() {
    let sandbox = Sandbox::new().job(GATES);
    let run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser.sees(".reply button:enabled", "approve").evaluate(
        "new MutationObserver(() => {
            if (document.querySelector('.reply h3')?.textContent != 'Second?') return;
            window.cameDead ??= document.querySelector('.reply button').disabled;
        }).observe(document.body, { subtree: true, childList: true })",
    );
    sandbox.run(&["answer", "one=approve"]).code(0);
    browser.sees(".reply", "Second?");
    assert_eq!(browser.evaluate("cameDead"), true);

    browser.press(".reply textarea", "", "Half a thought");
    sandbox.run(&["answer", "two=approve"]).code(0);
    browser
        .sees(".reply", "This question has closed")
        .keys(", and more");
    assert_eq!(
        browser.evaluate("document.activeElement.value"),
        "Half a thought, and more"
    );
    assert_eq!(browser.texts(".reply button:disabled"), ["approve", "stop"]);
    assert_eq!(run.status()["waiting"], json!(["three"]));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn revise_asks_for_a_note_and_a_kept_answers_notice_goes_with_the_pause() {
    let sandbox = project().file("../go", "");
    sandbox.run(&["run", "job"]).code(3);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser
        .click(CHOICE, "revise")
        .sees(".reply .problem", "what should change");
    assert_eq!(sandbox.status()["waiting"], json!(["approval"]));
    browser
        .keys("Shorter")
        .click(".reply .check", "Resume the run")
        .click(CHOICE, "revise")
        .sees(".notice", "The answer is kept");
    assert!(!sandbox.exists("../plan.2.brief"));
    browser
        .click("button", "Resume")
        .sees(".grounds", "Plan 2")
        .sees_no(".notice", "");
    assert!(sandbox.read("../plan.2.brief").contains("Shorter"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_failed_run_opens_on_its_evidence_and_offers_no_abort() {
    let sandbox = Sandbox::new().agent("echo Done").job(
        "steps.a = { role = 'worker', prompt = 'Go', accept.run = 'echo 2 tests failed; false' }",
    );
    sandbox.run(&["run", "job"]).code(1);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser.sees(".verdict pre", "2 tests failed");
    assert!(!browser.texts("button").contains(&"abort".into()));
    browser
        .click(".tabs a", "Answer")
        .click(".reason a", "See its log")
        .sees(".log", "2 tests failed")
        .click(CHOICE, "skip")
        .sees(STATUS, "succeeded");
    assert!(!sandbox.exists("../a.4.brief"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn many_failures_are_folded_filtered_and_answered_together() {
    let sandbox = Sandbox::new().job(
        "limits.max_tasks = 1000\n\
         steps.each = { for_each = 'range(1000) | list', run = 'test {{ item }} -ge 199 || test -e $SANDBOX/mended' }",
    );
    let run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser.sees(".fold", "199 failed · 801 done");
    assert_eq!(
        (
            browser.texts(".steps .row").len(),
            browser.texts(".reply").len()
        ),
        (2, 1)
    );

    browser
        .click(".banner a", "199 steps failed")
        .wait_until("document.querySelectorAll('a.row').length == 199");
    browser
        .keys("/")
        .keys("[19")
        .wait_until("document.querySelectorAll('a.row').length == 11");
    sandbox.write("../mended", "");
    browser
        .click(".banner a", "together")
        .click(".failures .check", "each[7] ")
        .sees(".reply", "198 steps")
        .click(CHOICE, "retry")
        .sees(".fold", "1 failed · 999 done");
    assert_eq!(run.status()["waiting"], json!(["each[7]"]));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_edit_stays_in_view_when_its_gate_is_answered_elsewhere() {
    let sandbox = project().file("../go", "");
    let run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser
        .click("button", "Edit plan")
        .press(".editor textarea", "", "My words");
    sandbox.run(&["answer", "approval=approve"]).code(0);
    run.wait_at("ship");
    browser
        .sees(".reply", "This question has closed")
        .wait_until("document.activeElement.value.endsWith('My words')");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn after_an_answer_the_focus_is_one_tab_from_the_next_question() {
    let sandbox = Sandbox::new().job(GATES);
    let _run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    ui.browse_latest("")
        .sees(".reply", "First?")
        .press(CHOICE, "approve", ENTER)
        .sees(".reply", "Second?")
        .sees(".banner:focus", "two waits for you")
        .keys("\u{e004}")
        .sees("a:focus", "two waits for you");
}
