use crate::support::browser::http;
use crate::support::{Background, Sandbox, wait_for};
use indoc::indoc;
use serde_json::json;

const MARKUP: &str = "<script>document.title = 'pwned'</script> <img src=x onerror=alert(1)> ![a](http://127.0.0.1:9/a) [b](javascript:alert(1))";
const ENTER: &str = "\u{e007}";
const DOWN: &str = "\u{e015}";

fn project() -> Sandbox {
    let agent = indoc! {r#"
        env > $SANDBOX/env
        case $FLOW_STEP in
          plan) echo Thinking hard >&2; await go; echo "**Plan $FLOW_ATTEMPT**"; echo; cat $SANDBOX/markup ;;
          build) echo new > file ;;
        esac
    "#};
    Sandbox::new().agent(agent).file("../markup", MARKUP).file("file", "old\n").job(indoc! {r#"
        steps.plan = { role = "reader", prompt = "Plan" }
        steps.approval = { gate = "Build it?", needs = "plan", revise = "plan" }
        steps.build = { role = "worker", needs = "approval", prompt = "Build", edit = "file", accept = { run = "echo All is well" } }
        steps.ship = { gate = "Ship it?", needs = "build" }
    "#}).git()
}

fn link(flow: &Background) -> String {
    let find = || {
        Some(
            (flow.stdout() + &flow.stderr())
                .split_whitespace()
                .find(|word| word.starts_with("http://127.0.0.1:"))?
                .into(),
        )
    };
    wait_for("flow prints its link", find)
}

#[test]
#[ignore = "needs Chromium and chromedriver"]
fn a_live_run_is_followed_revised_approved_and_stopped_in_the_browser() {
    let sandbox = project();
    let (flow, browser) = (
        sandbox.spawn(&["run", "job", "--web", "--wait"]),
        sandbox.browser(),
    );
    browser
        .open(&link(&flow))
        .sees(".row.running", "plan")
        .sees("#detail .log", "Thinking hard");
    sandbox.write("../go", "");

    browser
        .sees(".question strong", "Plan 1")
        .sees(".question", "<script>document.title = 'pwned'</script>");
    assert_eq!(
        browser.evaluate(
            "[document.title, document.querySelectorAll('main :is(script, img), .prose a').length]"
        ),
        json!(["? job: running", 0])
    );
    browser
        .press("textarea", "", "Make it blue")
        .click(".question button", "revise")
        .sees(".question strong", "Plan 2");
    assert!(
        sandbox.read("../plan.2.brief").contains("Make it blue") && sandbox.read("file") == "old\n"
    );
    browser
        .press(".question button", "approve", ENTER)
        .sees(".row.done", "build")
        .sees(".question", "Ship it?");

    browser
        .press("a.row", "plan", &format!("{DOWN}{DOWN}{ENTER}"))
        .sees("a.row[aria-current]:focus", "build");
    browser
        .click("#detail a", "Diff")
        .sees(".diff .removed", "-old")
        .sees(".diff .added", "+new");
    browser
        .click("#detail a", "Verdicts")
        .sees("#detail pre", "All is well")
        .click("#detail a", "Brief")
        .sees("#detail pre", "You may change only: file");
    browser
        .click("#tabs a", "Ownership")
        .sees("td", "`echo All is well` passes");
    browser
        .click("button", "Stop the run")
        .sees("#head .pill", "stopped");
    flow.wait().code(4);
    browser
        .click("#tabs a", "Changes")
        .sees(".diff .added", "+new");

    sandbox.write(
        "../report.html",
        sandbox.run(&["report", "--format", "html"]).code(0).stdout,
    );
    browser
        .open(&format!(
            "file://{}",
            sandbox.path("../report.html").display()
        ))
        .click("a.row", "plan")
        .sees("#detail", "<script>document.title");
    browser
        .click("#tabs a", "Changes")
        .sees(".diff .added", "+new")
        .click("#tabs a", "Report")
        .sees(".prose h1", "job: stopped");
    assert_eq!(
        browser.evaluate("[document.title, document.querySelectorAll('button').length]"),
        json!(["job: stopped", 0])
    );
}

#[test]
fn only_the_links_holder_on_this_machine_is_served() {
    let sandbox = project().file("../go", "");
    let mut flow = sandbox.spawn(&["run", "job", "--web", "--wait"]);
    flow.wait_for_stderr("Waiting for");
    let link = link(&flow);
    let (site, token) = link
        .split('#')
        .next()
        .unwrap()
        .split_once("/?token=")
        .unwrap();
    let bearer = format!("Bearer {token}");
    let answer = |headers: &[(&str, &str)], asked: u64| {
        let request = http()
            .post(format!("{site}/api/order?run=job"))
            .content_type("application/json");
        let order =
            json!({"order": "answer", "step": "approval", "choice": "stop", "asked": asked});
        headers
            .iter()
            .fold(request, |request, (name, value)| {
                request.header(*name, *value)
            })
            .send(order.to_string())
            .unwrap()
            .status()
            .as_u16()
    };
    for path in [
        "/",
        "/?token=",
        "/api/runs",
        &format!("/?token={}", &token[1..]),
    ] {
        assert_eq!(
            http().get(format!("{site}{path}")).call().unwrap().status(),
            403,
            "{path}"
        );
    }
    let run = http()
        .get(format!("{site}/api/run?run=job"))
        .header("Authorization", &bearer)
        .call()
        .unwrap()
        .body_mut()
        .read_to_string()
        .unwrap();
    let asked = serde_json::from_str::<serde_json::Value>(&run).unwrap()["questions"][0]["asked"]
        .as_u64()
        .unwrap();
    assert_eq!(answer(&[], asked), 403);
    assert_eq!(
        answer(
            &[("Authorization", &bearer), ("Origin", "http://example.com")],
            asked
        ),
        403
    );
    assert_eq!(
        answer(
            &[
                ("Authorization", &bearer),
                ("Host", "127.0.0.1.example.com")
            ],
            asked
        ),
        403
    );
    assert_eq!(
        answer(&[("Authorization", &bearer)], asked - 1),
        400,
        "an answer to an earlier question"
    );
    assert_eq!(
        sandbox.sh(&format!("grep -rl {token} .flow ../env || true")),
        ""
    );
    assert_eq!(
        answer(&[("Authorization", &bearer), ("Origin", site)], asked),
        200
    );
    flow.wait().code(4);
}

#[test]
fn no_request_reads_outside_the_runs_folder() {
    let sandbox = project().file("../go", "").file("../secret", "hunter2");
    sandbox.run(&["run", "job"]).code(3);
    sandbox.sh("cd .flow/runs/*job; for name in plan.md logs/plan.1.log logs/plan.1.brief.md summary.txt; do ln -sf $SANDBOX/secret $name; done");
    let ui = sandbox.spawn(&["ui"]);
    let link = link(&ui);
    let (site, token) = link.split_once("/?token=").unwrap();
    for (path, status) in [
        ("runs", 200),
        ("run?run=job", 200),
        ("step?run=job&step=plan", 200),
        ("outcome?run=job", 200),
        ("run?run=../..", 400),
        ("step?run=job&step=../../../../secret", 400),
    ] {
        let mut response = http()
            .get(format!("{site}/api/{path}"))
            .header("Authorization", format!("Bearer {token}"))
            .call()
            .unwrap();
        assert_eq!(response.status(), status, "{path}");
        assert!(
            !response
                .body_mut()
                .read_to_string()
                .unwrap()
                .contains("hunter2"),
            "{path}"
        );
    }
}

#[test]
fn the_bell_rings_and_notify_is_called_at_a_question_and_at_the_end() {
    let sandbox = Sandbox::new()
        .config("notify = 'echo \"$FLOW_EVENT: $FLOW_MESSAGE\" >> $SANDBOX/notices'")
        .job("steps.a.gate = 'Go $(now)?'");
    let mut terminal = sandbox.in_terminal(&["run", "job"]);
    terminal.expect("stop ›");
    wait_for("the first notice", || {
        sandbox.exists("../notices").then_some(())
    });
    assert!(terminal.press("a\n").wait().success() && terminal.raw().contains('\x07'));
    assert_eq!(
        sandbox.read("../notices"),
        "question: a: Go $(now)?\nsucceeded: job succeeded\n"
    );
}
