//! The place that a person is at is kept, and in view.

use super::{CHOICE, STATUS, project};
use crate::support::{Sandbox, wait_until};
use indoc::indoc;
use serde_json::json;

fn thousand_steps() -> Sandbox {
    let playbook = "limits.max_tasks = 1000\n\
        steps.each = { for_each = 'range(1, 1001) | list', run = 'echo said {{ item }}' }";
    let sandbox = Sandbox::new().job(playbook);
    sandbox.run(&["run", "job"]).code(0);
    sandbox
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_link_the_back_button_and_a_reload_keep_the_place() {
    let sandbox = thousand_steps();
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("&step=each[622]");
    browser
        .sees(".detail", "said 622")
        .has_in_view("a.row[aria-current]");

    let top = "document.querySelector('.list .scroll')?.scrollTop";
    let before = browser.evaluate(top);
    browser
        .scroll(".list .scroll", 100)
        .wait_until(&format!("{top} == {before} + 100"));
    browser
        .click(".tabs a", "Log")
        .click(".tabs a", "Report")
        .sees(".prose h1", "job");
    browser
        .back()
        .sees(".log", "said 622")
        .wait_until(&format!("{top} == {before} + 100"));
    browser
        .reload()
        .sees(".log", "said 622")
        .wait_until(&format!("{top} == {before} + 100"));
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_long_log_keeps_its_place_and_can_be_read_from_its_start() {
    let playbook = "steps.a.run = \"seq -f 'line %g' 20000; await go; seq -f 'later %g' 20000\"";
    let sandbox = Sandbox::new().job(playbook);
    let _run = sandbox.detach(&["run", "job"]);
    // A page that sees the log while it is short has no earlier lines to load.
    let log = sandbox.run_dir().join("logs/a.1.log");
    wait_until("the log is long", || {
        log.exists() && sandbox.read(&log).contains("line 20000\n")
    });
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    let line_at_top = "(() => {
        const box = document.querySelector('.log')?.getBoundingClientRect();
        const { offsetNode, offset } = box && document.caretPositionFromPoint(box.x + 17, box.y + 100) || {};
        return offsetNode?.data?.slice(offset).split('\\n')[0];
    })()";
    let top = "document.querySelector('.log').scrollTop";
    browser
        .sees(".log", "line 20000\n")
        .scroll(".log", -10_000_000)
        .wait_until(&format!("{top} == 0"));
    let line = browser.evaluate(line_at_top);
    assert!(line.as_str().unwrap().starts_with("line "), "{line}");

    sandbox.write("../go", "");
    browser
        .sees(".detail .pill", "done")
        .sees(".log", "later 20000");
    assert_eq!(browser.evaluate(line_at_top), line);
    browser
        .reload()
        .wait_until(&format!("{line_at_top} == {line}"));
    browser
        .click("button", "Show earlier lines")
        .sees(".log", "line 1\nline 2\n");
    assert_eq!(browser.evaluate(line_at_top), line);
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn on_a_phone_a_step_opens_in_view_and_the_list_keeps_its_place() {
    let sandbox = thousand_steps();
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser
        .resize(375, 700)
        .has_in_view("a.row .time:not(:empty), .fold b")
        .click(".fold", "")
        .click("a.row[aria-label^='each[500]']", "")
        .sees(".detail", "said 500")
        .has_in_view(".detail pre")
        .click(".back", "Steps")
        .has_in_view("a.row[aria-label^='each[500]'] .time");
    assert_eq!(
        browser.evaluate("document.documentElement.scrollWidth"),
        375
    );
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn an_unknown_run_or_step_is_named_with_a_way_back() {
    let sandbox = Sandbox::new().job("steps.a.run = 'echo Hello'");
    sandbox.run(&["run", "job"]).code(0);
    let ui = sandbox.ui(&[]);
    ui.browse("run=jo")
        .sees(".problem", "there is no run jo here")
        .click("a", "Back to the inbox")
        .sees(".runs", "job")
        .open(&ui.address(&format!("run={}&step=b", sandbox.latest_run())))
        .sees(".detail", "This run has no step “b”")
        .click("a", "Back to its steps")
        .sees(".detail", "Hello");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn on_a_small_phone_the_page_scrolls_so_that_a_plan_can_be_read_and_edited() {
    let sandbox = project().file("../go", "");
    sandbox.run(&["run", "job", "Add an export"]).code(3);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    let is_tall =
        |selector: &str| format!("document.querySelector('{selector}')?.offsetHeight >= 300");
    browser
        .resize(375, 553)
        .sees(".grounds", "Plan 1")
        .wait_until(&is_tall(".grounds"))
        .click("button", "Edit plan")
        .wait_until(&is_tall(".editor textarea"))
        .click("button", "Discard")
        .sees(".grounds", "Plan 1")
        .scroll(".run", 1000)
        .has_in_view(CHOICE)
        .click(CHOICE, "approve")
        .sees(".reply", "Ship it?");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_pane_follows_the_run_until_a_step_is_chosen_and_keeps_that_step() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.one.run = "echo At one; await first"
        steps.two = { needs = "one", run = "printf 'Half a line'; await second; echo ' and the rest'; await third" }
    "#});
    let _run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser.sees(".log", "At one");
    sandbox.write("../first", "");
    browser
        .sees(".log", "Half a line")
        .click("a.row", "one")
        .click(".tabs a", "Report")
        .sees(".prose h1", "job")
        .click(".tabs a", "Steps")
        .sees(".detail h2", "one")
        .click("button", "Follow the run")
        .sees(".rest", "Half a line")
        .click("a.row", "two")
        .sees(".rest", "Half a line");

    browser.evaluate("getSelection().selectAllChildren(document.querySelector('.rest'))");
    sandbox.write("../second", "");
    sandbox.write("../third", "");
    browser.sees(STATUS, "succeeded");
    assert_eq!(browser.evaluate("getSelection().toString()"), "Half a line");
    browser.evaluate("getSelection().removeAllRanges()");
    browser.sees(".log", "Half a line and the rest");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_twelfth_attempt_long_ids_and_three_entrants_can_all_be_told_apart() {
    let sandbox = Sandbox::new().agent("echo Done").job(indoc! {r#"
        steps.often = { role = "reader", prompt = "Go", rework = 11, accept.expr = "attempt == 12" }
        steps.each = { for_each = [{ id = "packages-frontend-components-checkout-cart" }, { id = "packages-frontend-components-checkout-total" }], run = "true" }
        steps.best = { for_each = [{ id = "a" }, { id = "b" }, { id = "c" }], run = "echo {{ item.id }} > file", edit = "file", pick = "ask" }
    "#});
    let sandbox = sandbox.git();
    sandbox.run(&["run", "job"]).code(3);
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("&tab=Compare");
    browser.resize(1280, 800).sees(".entrant", "c");
    let last = "[...document.querySelectorAll('.entrant')].at(-1).getBoundingClientRect().right";
    assert_eq!(
        browser.evaluate(&format!("{last} <= innerWidth")),
        json!(true)
    );

    browser
        .click(".tabs a", "Steps")
        .click("a.row", "often")
        .sees(".attempts a[aria-current]", "Attempt 12")
        .has_in_view(".attempts a[aria-current]")
        .resize(375, 700)
        .click(".back", "Steps")
        .sees(".times", "×12")
        .has_in_view(".times");
    let names = browser.texts("a.row b");
    assert!(
        names.contains(&"…cart".into()) && names.contains(&"…total".into()),
        "{names:?}"
    );
}
