//! Follow-ups and `finally` steps in a run on a branch.

use super::{branches, log, project};

const UP_AND_DOWN: &str = "needs = 'up'
[steps.up]
run = 'echo up >> $SANDBOX/checks; touch scaffold'
[steps.down]
needs = 'up'
finally = true
run = 'echo down >> $SANDBOX/checks; rm scaffold'";

#[test]
fn a_note_adds_a_second_commit() {
    let sandbox = project("[ $FLOW_ATTEMPT = 1 ] && echo new > a || echo new > b", "");
    sandbox.run(&["run", "job", "Mend a", "--branch"]).code(0);
    sandbox
        .run(&["resume", "--from", "work", "--note", "Mend b too"])
        .code(0);
    assert!(sandbox.read("../work.2.brief").contains("Mend b too"));
    assert_eq!(log(&sandbox, "flow/mend-a"), "Mend a M a Mend b too M b\n");
}

#[test]
fn finally_runs_before_the_commit_and_checks_that_run_again_are_set_up_for() {
    let steps = format!("{UP_AND_DOWN}\n[steps.format]\nneeds = 'work'\nrun = 'echo new > b'");
    // What a `finally` step changes is checked too.
    let steps = steps.replace("rm scaffold", "rm scaffold; echo tidy > b");
    let sandbox = project("echo new > a", &steps);
    sandbox.run(&["run", "job", "Mend", "--branch"]).code(0);
    assert_eq!(log(&sandbox, "flow/mend"), "Mend M a M b\n");
    let on_base_and_work = "up checked checked";
    assert_eq!(
        sandbox.sh("xargs < ../checks"),
        format!("{on_base_and_work} checked down up checked down\n")
    );
}

#[test]
fn stopping_a_paused_run_runs_finally_in_its_tree() {
    let steps = format!("{UP_AND_DOWN}\n[steps.approval]\nneeds = 'work'\ngate = 'Good?'");
    let sandbox = project("echo new > a", &steps);
    sandbox.run(&["run", "job", "Mend", "--branch"]).code(3);
    sandbox.run(&["stop"]).code(0);
    assert_eq!(sandbox.status()["steps"]["down"]["status"], "done");
    assert_eq!(branches(&sandbox), "main\n");
}
