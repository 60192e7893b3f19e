//! `--detach`: a run that outlives the command which started it.

use crate::support::{Sandbox, wait_until};
use insta::assert_snapshot;

const GATED: &str = "steps.approval.gate = 'Go?'\n\
    steps.work = { needs = 'approval', role = 'worker', prompt = 'Do {{ task }}' }";

fn gated() -> Sandbox {
    Sandbox::new().job(GATED).agent("echo made > made").git()
}

#[test]
fn a_detached_run_is_live_at_once_waits_at_a_gate_and_goes_on_when_answered() {
    let sandbox = gated();
    let run = sandbox.detach(&["run", "job", "the thing"]);
    let status = run.status();
    assert_eq!(status["status"], "running");
    assert_eq!(status["id"], run.id);
    sandbox
        .run(&["run", "job", "another"])
        .code(2)
        .stderr_has(&format!("run {} is changing", run.id));

    run.wait_at("approval");
    sandbox.run(&["answer", "approval=approve"]).code(0);
    assert_eq!(run.wait(), "succeeded");
    assert_eq!(sandbox.read("made"), "made\n");
    let log = sandbox.read(sandbox.run_dir().join("logs/detached.log"));
    assert!(log.contains("Waiting for `flow answer"), "{log}");
    assert!(log.contains("✓ work"), "{log}");
}

#[test]
fn a_detached_run_is_stopped_with_its_agent_and_resumed_detached() {
    let sandbox = Sandbox::new()
        .job("steps.work = { role = 'worker', prompt = 'Go' }")
        .agent("touch $SANDBOX/started; await go")
        .git();
    let run = sandbox.detach(&["run", "job"]);
    wait_until("the agent starts", || sandbox.exists("../started"));
    sandbox.run(&["stop"]).code(0);
    assert_eq!(run.wait(), "stopped");
    wait_until("nothing is left", || sandbox.processes().is_empty());

    let resumed = sandbox.detach(&["resume"]);
    assert_eq!(resumed.id, run.id);
    assert_eq!(run.status()["status"], "running");
    sandbox.write("../go", "");
    assert_eq!(run.wait(), "succeeded");
}

#[test]
fn a_detached_run_holds_no_pipe_of_its_caller_and_survives_its_terminal() {
    let sandbox = gated();
    let id = sandbox.sh("flow run job piped --detach 3>&1 9>&2 | cat");
    let run = sandbox.detached(&id);
    run.wait_at("approval");
    sandbox.run(&["stop"]).code(0);

    // The end of a session's leader hangs up on all that is still in its terminal.
    let mut terminal = sandbox.in_terminal(&["run", "job", "--detach"]);
    terminal.expect("The task").press("typed in\n");
    assert!(terminal.wait().success());
    drop(terminal);
    let run = sandbox.detached(sandbox.status()["id"].as_str().unwrap());
    run.wait_at("approval");
    sandbox.run(&["answer", "approval=approve"]).code(0);
    assert_eq!(run.wait(), "succeeded");
    assert!(sandbox.read("../work.1.brief").contains("Do typed in"));
}

#[test]
fn the_task_the_inputs_and_the_early_answers_go_along() {
    let sandbox = Sandbox::new()
        .job(&format!(
            "inputs.colour = {{}}\n{}",
            GATED.replace("Do", "In {{ inputs.colour }}, do")
        ))
        .agent("true")
        .git();
    let words = "run job --detach --task-file - --set colour=red --answer approval=approve";
    let args: Vec<&str> = words.split(' ').collect();
    let started = sandbox.run_with_input(&args, "what was piped").code(0);
    assert_eq!(sandbox.detached(&started.stdout).wait(), "succeeded");
    let brief = sandbox.read("../work.1.brief");
    assert!(brief.contains("In red, do what was piped"), "{brief}");
}

#[test]
fn a_detached_redo_has_the_edited_playbook() {
    let sandbox = Sandbox::new().job("steps.say.run = 'echo old > said'");
    sandbox.run(&["run", "job"]).code(0);
    let sandbox = sandbox.job("steps.say.run = 'echo new > said'");
    let run = sandbox.detach(&["resume", "--from", "say"]);
    assert_eq!(run.wait(), "succeeded");
    assert_eq!(sandbox.read("said"), "new\n");
}

#[test]
fn refusals_reach_the_caller_and_start_nothing() {
    let sandbox = gated();
    let refusals = [
        ("", "needs a task"),
        ("task --provider nobody", "nobody"),
        ("task --answer approval=maybe", "maybe"),
        ("task --json", "cannot be used with"),
        ("task --web", "cannot be used with"),
        ("task --tmux", "cannot be used with"),
        ("task --rehearse", "cannot be used with"),
    ];
    for (words, cause) in refusals {
        let args = ["run", "job", "--detach"].into_iter();
        let args: Vec<&str> = args.chain(words.split_whitespace()).collect();
        sandbox.run(&args).code(2).stderr_has(cause).stdout_is("");
    }
    sandbox
        .run(&["run", "job", "task", "--detach", "--dry-run"])
        .code(0)
        .stdout_has("The brief of work");
    assert!(!sandbox.exists(".flow/runs"));
}

#[test]
fn a_run_that_cannot_detach_says_why_and_can_be_resumed() {
    let sandbox = gated();
    sandbox.run(&["run", "job", "task"]).code(3);
    let log = sandbox.run_dir().join("logs/detached.log");
    std::fs::create_dir_all(&log).unwrap();
    let refused = sandbox.run(&["resume", "--detach"]).code(1).stdout_is("");
    let error = refused.normal_stderr();
    assert_snapshot!(error[error.find("error:").unwrap()..], @r"
    error: cannot write [SANDBOX]/project/.flow/runs/[RUN]/logs/detached.log: Is a directory (os error 21)
    The run has not detached. Put that right, then `flow resume [RUN]`.
    ");
    sandbox
        .run(&["resume", "--answer", "approval=approve"])
        .code(0);
}
