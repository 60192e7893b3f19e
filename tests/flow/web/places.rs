//! The place that a person is at is kept, and in view.

use crate::support::{Sandbox, wait_until};
use serde_json::json;

/// Whether the element is what one sees at its own middle.
fn in_view(selector: &str) -> String {
    format!(
        "(() => {{
            const node = document.querySelector({});
            const box = node?.getBoundingClientRect();
            return !!box && box.right <= innerWidth && node.scrollWidth <= Math.ceil(box.width)
                && node.contains(document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2));
        }})()",
        json!(selector)
    )
}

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
        .wait_until(&in_view("a.row[aria-current]"));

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
    let phone = json!({"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": false});
    browser
        .devtools("Emulation.setDeviceMetricsOverride", phone)
        .wait_until("innerWidth == 375")
        .wait_until(&in_view("a.row .time:not(:empty), .fold b"))
        .click(".fold", "")
        .click("a.row[aria-label^='each[500]']", "")
        .sees(".detail", "said 500")
        .wait_until(&in_view(".detail pre"))
        .click(".back", "Steps")
        .wait_until(&in_view("a.row[aria-label^='each[500]'] .time"));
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
