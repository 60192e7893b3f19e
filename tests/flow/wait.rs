//! `flow wait`, and the other ways in which a script learns of a question.

use crate::support::{Sandbox, Signal};
use serde_json::json;

const GATED: &str = r#"
    summary = "All is built."
    steps.plan.run = "await go; echo The plan"
    steps.approval = { needs = "plan", gate = "Build it?" }
"#;

#[test]
fn wait_returns_at_the_question_and_then_at_the_end() {
    let sandbox = Sandbox::new().job(GATED);
    let run = sandbox.detach(&["run", "job"]);
    let early = sandbox.run(&["wait", "--json", "--timeout", "1ms"]);
    assert_eq!(early.code(124).json()["questions"], json!([]));

    let waiting = sandbox.spawn(&["wait", &run.id]);
    let mut logs = sandbox.spawn(&["logs", "--follow"]);
    sandbox.write("../go", "");
    let asked = "? approval: Build it? [approve, stop]";
    waiting
        .wait()
        .code(3)
        .stdout_has("The plan")
        .stdout_has(asked);
    crate::support::wait_until("the question", || logs.stdout().contains(asked));
    assert!(logs.is_running());

    let question = &run.status()["questions"][0];
    assert_eq!(question["step"], "approval");
    assert_eq!(question["text"], "Build it?");
    assert_eq!(question["choices"], json!(["approve", "stop"]));
    assert_eq!(
        sandbox.read(question["files"][0].as_str().unwrap()).trim(),
        "The plan"
    );

    sandbox.run(&["answer", "approval=approve"]).code(0);
    let ended = sandbox.run(&["wait", "--json"]).code(0).json();
    assert_eq!(ended["conclusion"], "All is built.");
    assert_eq!(logs.wait().code(0).stdout.matches(asked).count(), 1);
}

#[test]
fn wait_passes_over_a_question_that_was_answered_in_advance() {
    let sandbox = Sandbox::new().job(GATED);
    let _run = sandbox.detach(&["run", "job", "--answer", "approval=approve"]);
    let waiting = sandbox.spawn(&["wait"]);
    sandbox.write("../go", "");
    waiting.wait().code(0).stdout_has("All is built.");
}

#[test]
fn wait_notices_a_run_that_is_killed() {
    let sandbox = Sandbox::new().job("steps.a.run = 'touch $SANDBOX/started; await never'");
    let mut run = sandbox.spawn(&["run", "job"]);
    run.wait_until("the step", || sandbox.exists("../started"));
    let waiting = sandbox.spawn(&["wait"]);
    sandbox.run(&["wait", "--timeout", "20ms"]).code(124);
    run.signal(Signal::KILL);
    waiting.wait().code(130).stdout_has("flow resume");
}
