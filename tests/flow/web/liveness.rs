//! The page never shows as live what is not.

use super::{STATUS, link};
use crate::support::{Sandbox, free_address};
use rustix::process::Signal;
use serde_json::json;

const PLAYBOOK: &str = "steps.work.run = 'await go'\nsteps.approval.gate = 'Go?'";

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_run_that_is_killed_with_its_server_is_plainly_not_live() {
    let sandbox = Sandbox::new().job(PLAYBOOK);
    let browser = sandbox.browser();
    for signal in [Signal::KILL, Signal::HUP] {
        let mut flow = sandbox.spawn(&["run", "job", "--web", "--wait"]);
        browser.open(&link(&flow)).sees(".reply button", "approve");
        flow.signal(signal);
        browser
            .sees(".outage", "flow ui")
            .sees(".banner", "flow resume")
            .sees_no(STATUS, "waits");
        assert_eq!(browser.texts("main button"), [""; 0]);
        assert!(["not live", "interrupted"].contains(&browser.texts(STATUS)[0].as_str()));
    }
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_killed_run_shows_as_interrupted_and_is_resumed() {
    let sandbox = Sandbox::new().job("steps.work.run = 'await go'");
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_for_stderr("work");
    let ui = sandbox.ui(&[]);
    let browser = ui.browse_latest("");
    browser.sees(STATUS, "running");
    flow.kill();
    browser
        .sees(STATUS, "interrupted")
        .sees_no(".row.running", "");
    sandbox.write("../go", "");
    browser.click("button", "Resume").sees(STATUS, "succeeded");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_tab_that_has_slept_through_the_end_catches_up() {
    let sandbox = Sandbox::new().job("steps.work.run = 'await go'");
    let flow = sandbox.spawn(&["run", "job", "--web"]);
    let browser = sandbox.browser();
    browser.open(&link(&flow)).sees(STATUS, "running");
    browser.devtools("Page.setWebLifecycleState", json!({"state": "frozen"}));
    sandbox.write("../go", "");
    flow.wait().code(0);
    browser.devtools("Page.setWebLifecycleState", json!({"state": "active"}));
    browser
        .sees(".outage", "flow ui")
        .sees_no(STATUS, "running")
        .sees_no("button", "Stop");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn the_run_that_is_open_stays_when_the_server_goes_and_a_stale_link_says_so() {
    let sandbox = Sandbox::new()
        .job("steps.work.run = 'await go'")
        .playbook("other", "steps.b.run = 'true'");
    sandbox.run(&["run", "other"]).code(0);
    let other = sandbox.latest_run();
    let run = sandbox.detach(&["run", "job"]);
    let port = free_address().port().to_string();
    let mut ui = sandbox.ui(&["--port", &port]);
    let browser = ui.browse(&format!("run={}", run.id));
    browser.sees(STATUS, "running");
    sandbox.write("../go", "");
    browser
        .sees(STATUS, "succeeded")
        .open(&ui.address(&format!("run={other}")))
        .sees("h1", "other");
    ui.server.kill();
    browser.sees(".outage", "flow ui");
    assert_eq!(browser.texts("h1, a.row b"), ["other", "b"]);

    let _next = sandbox.ui(&["--port", &port]);
    browser.sees(".outage", "This link is not the current one");
    browser.reload().sees("body", "run `flow ui` again");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn more_tabs_than_a_browser_has_connections_are_all_live() {
    let sandbox = Sandbox::new().job("steps.work.run = 'await go'");
    let run = sandbox.detach(&["run", "job"]);
    let ui = sandbox.ui(&[]);
    let place = format!("run={}", run.id);
    let browser = ui.browse(&place);
    for _ in 0..7 {
        browser
            .new_tab()
            .open(&ui.address(&place))
            .sees(STATUS, "running");
    }
    sandbox.write("../go", "");
    browser.sees(STATUS, "succeeded");
}
