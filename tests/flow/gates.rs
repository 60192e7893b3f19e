use crate::support::{Sandbox, Signal};
use indoc::indoc;
use serde_json::json;

fn planned() -> Sandbox {
    Sandbox::new()
        .agent("[ ! -e $SANDBOX/hang ] || await never; printf \"Plan number $FLOW_ATTEMPT\"")
        .job(indoc! {r#"
        steps.plan = { role = "reader", prompt = "Plan" }
        steps.approval = { gate = "Build it?", needs = "plan", revise = "plan" }
        steps.build = { needs = "approval", run = "echo {{ steps.plan.text }} >> built" }
    "#})
}

#[test]
fn at_a_terminal_a_person_revises_and_then_approves() {
    let sandbox = planned();
    let mut terminal = sandbox.in_terminal(&["run", "job"]);
    terminal
        .expect("Plan number 1")
        .expect("? Build it?")
        .expect("approve / revise / stop ›")
        .press("maybe\n");
    terminal
        .expect("Type one of")
        .expect("›")
        .press("r\n")
        .expect("What should change? ›")
        .press("Make it blue\n");
    terminal.expect("Plan number 2").expect("stop ›");
    assert!(!sandbox.exists("built"));
    terminal.press("approve\n").expect("job: succeeded");
    assert!(terminal.wait().success());
    assert!(sandbox.read("../plan.2.brief").contains("Make it blue"));
    assert_eq!(sandbox.read("built"), "Plan number 2\n");
}

#[test]
fn the_end_of_the_terminals_input_pauses_the_run() {
    let sandbox = planned();
    assert_eq!(
        sandbox
            .in_terminal(&["run", "job"])
            .expect("stop ›")
            .press("\x04")
            .wait()
            .code(),
        Some(3)
    );
}

#[test]
fn a_terminal_is_asked_for_the_task_and_about_a_failure() {
    let sandbox = Sandbox::new().job("steps.a.run = 'echo {{ task }} > task; false'");
    let mut terminal = sandbox.in_terminal(&["run", "job"]);
    terminal
        .expect("The task: ")
        .press("sweep\n")
        .expect("retry / skip / abort ›")
        .press("s\n");
    assert!(terminal.wait().success());
    assert_eq!(
        (sandbox.steps().as_str(), sandbox.read("task").as_str()),
        ("a:skipped", "sweep\n")
    );
}

#[test]
fn with_no_terminal_the_run_pauses_and_piped_input_is_no_answer() {
    let sandbox = planned();
    sandbox
        .run_with_input(&["run", "job", "--yes"], "approve\n")
        .code(3)
        .stderr_has("Plan number 1")
        .stdout_has("--answer approval=approve");
    assert_eq!(sandbox.status()["waiting"], json!(["approval"]));
    sandbox.run(&["resume"]).code(3);
    assert!(!sandbox.exists("built"));
    sandbox
        .run(&["resume", "--answer", "approval=approve"])
        .code(0);
    assert_eq!(sandbox.steps(), "plan:done approval:done build:done");
}

#[test]
fn answers_given_ahead_are_used_once_and_in_order() {
    let sandbox = planned();
    sandbox
        .run(&["run", "job", "--answer", "approval=revise:Smaller"])
        .code(3);
    sandbox
        .run(&[
            "resume",
            "--answer",
            "approval=revise",
            "--answer",
            "approval=stop",
        ])
        .code(4);
    assert_eq!(
        sandbox.steps(),
        "plan:done×3 approval:pending build:pending"
    );
}

#[test]
fn a_wrong_answer_is_refused_before_anything_runs() {
    let sandbox = planned();
    sandbox
        .run(&["run", "job", "--answer", "aproval=approve"])
        .code(2)
        .stderr_has("did you mean `approval`?");
    sandbox
        .run(&["run", "job", "--answer", "approval=yes"])
        .code(2)
        .stderr_has("`approve`, `revise`, `stop`");
    assert!(!sandbox.exists(".flow/runs"));
}

#[test]
fn yes_gives_optional_gates_their_first_choice() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.size = { gate = "Which?", choices = ["small", "large"], optional = true }
        steps.make = { needs = "size", run = "echo {{ steps.size.text }} {{ steps.size.note }} > made" }
    "#});
    sandbox.run(&["run", "job", "--yes"]).code(0);
    assert_eq!(sandbox.read("made"), "small \n");
    sandbox
        .run(&["run", "job", "--yes", "--answer", "size=large:with a door"])
        .code(0);
    assert_eq!(sandbox.read("made"), "large with a door\n");
}

#[test]
fn confirm_shows_the_blueprint_before_anything_runs() {
    let sandbox = Sandbox::new().job("confirm = true\nsteps.a.run = 'touch ran'");
    sandbox.run(&["run", "job"]).code(3).stderr_has("touch ran");
    assert!(!sandbox.exists("ran"));
    sandbox
        .run(&["resume", "--answer", "start=approve"])
        .code(0);
    assert!(sandbox.exists("ran"));
}

#[test]
fn a_gate_and_a_failure_together_fail() {
    Sandbox::new()
        .job("steps.a.gate = 'Go?'\nsteps.b.run = 'false'")
        .run(&["run", "job"])
        .code(1);
}

#[test]
fn a_waiting_run_is_answered_from_another_terminal() {
    let sandbox = planned();
    let mut flow = sandbox.spawn(&["run", "job", "--wait"]);
    flow.wait_for_stderr("Waiting for `flow answer");
    let logs = sandbox.spawn(&["logs", "--follow"]);
    sandbox
        .run(&["answer", "build=retry"])
        .code(2)
        .stderr_has("`build` has no open question; open now: approval");
    sandbox.run(&["answer", "approval=revise:Again"]).code(0);
    flow.wait_for_stderr("Plan number 2");
    sandbox.run(&["answer", "approval=approve"]).code(0);
    flow.wait().code(0);
    logs.wait().code(0).stdout_has("Plan number 2");
}

#[test]
fn an_answer_to_a_paused_run_is_kept_for_resume() {
    let sandbox = planned();
    sandbox.run(&["run", "job"]).code(3);
    sandbox
        .run(&["answer", "approval=approve"])
        .code(0)
        .stderr_has("flow resume");
    sandbox
        .run(&["answer", "approval=approve"])
        .code(2)
        .stderr_has("no open question");
    assert!(!sandbox.exists("built"));
    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.read("built"), "Plan number 1\n");
}

#[test]
fn after_revise_and_a_crash_the_gate_asks_again() {
    let sandbox = planned();
    sandbox
        .run(&["run", "job", "--answer", "approval=approve"])
        .code(0);
    sandbox.run(&["resume", "--from", "approval"]).code(3);
    sandbox.write("../hang", "");
    let mut flow = sandbox.spawn(&[
        "resume",
        "--answer",
        "approval=revise",
        "--answer",
        "approval=approve",
    ]);
    flow.wait_until("the plan is being redone", || {
        sandbox.exists("../plan.2.brief")
    });
    flow.signal(Signal::KILL);
    flow.wait();
    sandbox.sh("rm ../hang");
    sandbox.run(&["resume"]).code(3);
    assert_eq!(sandbox.read("built"), "Plan number 1\n");
}

#[test]
fn a_step_cannot_answer_its_own_runs_gate() {
    let sandbox = Sandbox::new().job(
        "steps.gate.gate = 'Go?'\nsteps.sly.run = 'env -i PATH=\"$PATH\" flow answer gate=approve'",
    );
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says("that is for a person");
    assert_eq!(sandbox.steps(), "gate:waiting sly:failed");
}

#[test]
fn the_bell_rings_and_notify_is_called_at_a_question_and_at_the_end() {
    let sandbox = Sandbox::new()
        .config("notify = 'echo \"$FLOW_EVENT: $FLOW_MESSAGE\" >> $SANDBOX/notices'")
        .job("steps.a.gate = 'Go $(now)?'");
    let mut terminal = sandbox.in_terminal(&["run", "job"]);
    terminal.expect("stop ›");
    crate::support::wait_until("the first notice", || sandbox.exists("../notices"));
    assert!(terminal.press("a\n").wait().success() && terminal.raw().contains('\x07'));
    assert_eq!(
        sandbox.read("../notices"),
        "question: a: Go $(now)?\nsucceeded: job succeeded\n"
    );
}
