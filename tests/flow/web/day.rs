//! Whole pieces of work, done from the page.

use super::{CHOICE, DOWN, ENTER, STATUS, TAB, link, project};
use crate::docs::{blocks, page};
use crate::support::Sandbox;
use crate::support::forge::Gitea;
use indoc::indoc;
use serde_json::json;

#[test]
#[ignore = "needs Chromium, chromedriver and scripts/install-tools"]
fn a_task_goes_from_the_form_to_a_pull_request() {
    let agent = indoc! {r#"
        case $FLOW_STEP in
          plan) echo "Use commas." ;;
          build) await go; grep -q Quote $SANDBOX/build.$FLOW_ATTEMPT.brief && echo quoted > export || echo plain > export ;;
        esac
    "#};
    let playbook = indoc! {r#"
        inputs.size = { default = "small", choices = ["small", "large"] }
        steps.plan = { role = "reader", prompt = "Plan a {{ inputs.size }} {{ task }}" }
        steps.approval = { gate = "Build it?", needs = "plan", revise = "plan" }
        steps.build = { role = "worker", needs = ["plan", "approval"], prompt = "Build" }
    "#};
    let examples = blocks(&page("docs/forges.md"));
    let (_, forge) = examples
        .iter()
        .find(|(kind, _)| kind == "toml config")
        .unwrap();
    let sandbox = Sandbox::new().agent(agent).job(playbook).config(forge);
    let (sandbox, gitea) = Gitea::start(sandbox.git());
    sandbox.write("mine", "not committed");
    let ui = sandbox.ui(&[]);
    let browser = ui.browse("");

    browser
        .click("a", "New run")
        .press("[name=task]", "", "CSV export")
        .click("[name=playbook] option", "job")
        .click("[name=input-size] option", "large")
        .press("[name=branch]", "", "not a name")
        .click("button", "Start")
        .sees(".problem", "not a name")
        .press(
            "[name=branch]",
            "",
            &format!("{}csv", "\u{e003}".repeat(10)),
        )
        .click("button", "Start")
        .sees(".grounds", "Use commas.");
    assert!(
        sandbox
            .read("../plan.1.brief")
            .contains("Plan a large CSV export")
    );

    browser
        .click("button", "Edit plan")
        .press(".editor textarea", "", "And a header.")
        .sees(".reply", "Save or discard your edit first")
        .click("button", "Save")
        .sees(".grounds", "And a header.")
        .click(CHOICE, "approve")
        .press(".tell input", "", &format!("Mind the accents{ENTER}"))
        .sees(".notice", "The agent gets the message");
    sandbox.write("../go", "");
    browser.sees(STATUS, "succeeded").sees_no(".notice", "");
    assert!(sandbox.read("../build.1.brief").contains("And a header."));

    browser
        .click(".tabs a", "Changes")
        .click(".line.added .number", "")
        .keys("Quote each field")
        .click("button", "Send to the agent")
        .sees("dialog", "The run is redone from build on")
        .click("dialog button", "Send")
        .sees_no("dialog", "")
        .click(".tabs a", "Changes")
        .sees(".line.added", "quoted")
        .click("button", "Open a pull request")
        .sees("a.pull", "Pull request #1")
        .sees_no(".controls button", "");
    assert!(
        sandbox
            .read("../build.2.brief")
            .contains("Mind the accents")
    );

    let pull = gitea.get(&sandbox, "pulls/1");
    assert_eq!(
        browser.evaluate("document.querySelector('a.pull').href"),
        pull["html_url"]
    );
    assert_eq!(
        sandbox.sh("git fetch -q; git show origin/csv:export; git status --short"),
        "quoted\n?? mine\n"
    );
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_run_with_web_is_followed_by_keyboard_and_outlives_its_server() {
    let sandbox = project();
    let flow = sandbox.spawn(&["run", "job", "--web", "--wait"]);
    let browser = sandbox.browser();
    browser
        .open(&link(&flow))
        .sees(".row.running", "plan")
        .sees(".log", "Thinking hard");
    sandbox.write("../go", "");

    browser
        .sees(".grounds strong", "Plan 1")
        .wait_until("document.title == '(1) job: running'");
    browser
        .sees(".reply button:enabled", "revise")
        .press(
            ".reply textarea",
            "",
            &format!("Make it blue{TAB}{TAB}{ENTER}"),
        )
        .sees(".grounds strong", "Plan 2");
    assert!(sandbox.read("../plan.2.brief").contains("Make it blue"));
    assert_eq!(sandbox.read("file"), "old\n");

    browser
        .press(CHOICE, "approve", ENTER)
        .sees(".reply", "Ship it?")
        .press("a.row", "plan", &format!("{DOWN}{DOWN}{ENTER}"))
        .sees("a.row[aria-current]:focus", "build")
        .click(".tabs a", "Verdicts")
        .sees(".verdict pre", "All is well")
        .click(".tabs a", "Ownership")
        .sees("td", "echo All is well passes")
        .click("button", "Stop the run")
        .sees(STATUS, "stopped");
    flow.wait().code(4);

    browser
        .sees(".outage", "flow ui")
        .click(".tabs a", "Changes")
        .sees(".line.added", "new")
        .click(".tabs a", "Steps")
        .click("a.row", "build")
        .click(".tabs a", "Brief")
        .sees(".detail pre", "You may change only: file");
    assert_eq!(
        browser.evaluate("document.querySelectorAll('.controls, .reply').length"),
        json!(0)
    );
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_paused_run_is_answered_resumed_stopped_and_undone() {
    let sandbox = project().file("../go", "");
    sandbox.run(&["run", "job"]).code(3);
    let ui = sandbox.ui(&[]);
    ui.browse_latest("")
        .click(CHOICE, "approve")
        .sees(".reply", "Ship it?")
        .sees(STATUS, "waits for you")
        .click("button", "Stop the run")
        .click("button", "Undo")
        .click("dialog button", "Undo the run")
        .sees(STATUS, "undone")
        .sees_no(".controls button", "");
    assert!(sandbox.exists("../build.1.brief"));
    assert_eq!(sandbox.read("file"), "old\n");
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_run_that_is_out_of_time_asks_for_more() {
    let sandbox = Sandbox::new().job("steps.a.run = 'await go'");
    sandbox.run(&["run", "job", "--timeout", "100ms"]).code(1);
    sandbox.write("../go", "");
    let ui = sandbox.ui(&[]);
    ui.browse_latest("")
        .click("button", "Resume")
        .press("dialog input", "", &format!("1h{ENTER}"))
        .sees(STATUS, "succeeded");
}
