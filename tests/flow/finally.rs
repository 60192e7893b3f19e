//! Commands with `finally`. Each step writes its name to `../log`.

use crate::support::{Sandbox, Signal};

const UP_AND_DOWN: &str = r#"
steps.up.run = 'echo up >> $SANDBOX/log; echo db-$FLOW_ATTEMPT'
steps.down = { needs = "up", finally = true, run = 'echo down {{ steps.up.text }} >> $SANDBOX/log' }
"#;
const WAITING: &str = "steps.work = { needs = 'up', run = 'echo work >> $SANDBOX/log; touch $SANDBOX/working; await go' }";
const GATE: &str = "steps.approval = { needs = 'up', gate = 'Go on?' }";

fn around(steps: &str) -> Sandbox {
    Sandbox::new().job(&format!("{steps}\n{UP_AND_DOWN}"))
}

fn log(sandbox: &Sandbox) -> String {
    sandbox.read("../log").trim_end().replace('\n', ", ")
}

#[test]
fn it_runs_last_in_a_run_that_succeeds_and_again_after_a_redo() {
    let sandbox = around("steps.work = { needs = 'up', run = 'echo work >> $SANDBOX/log' }");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(log(&sandbox), "up, work, down db-1");
    sandbox.run(&["resume", "--from", "work"]).code(0);
    assert_eq!(log(&sandbox), "up, work, down db-1, up, work, down db-2");
}

#[test]
fn it_runs_after_a_failure_and_a_resume_redoes_only_the_commands_that_it_needs() {
    let sandbox = around(
        "steps.build = { needs = 'up', role = 'worker', prompt = 'Build' }
         steps.test = { needs = 'build', run = 'echo test >> $SANDBOX/log; [ -e $SANDBOX/mended ]' }",
    )
    .agent("echo build >> $SANDBOX/log")
    .git();
    sandbox.run(&["run", "job"]).code(1);
    assert_eq!(log(&sandbox), "up, build, test, down db-1");
    sandbox.write("../mended", "");
    sandbox
        .run(&["resume"])
        .code(0)
        .stderr_has("Redoing up first");
    assert_eq!(
        log(&sandbox),
        "up, build, test, down db-1, up, test, down db-2"
    );
}

#[test]
fn a_writer_that_was_cut_short_waits_for_the_redone_command() {
    let sandbox = around("steps.build = { needs = 'up', role = 'worker', prompt = 'Build' }")
        .agent("echo build >> $SANDBOX/log; touch $SANDBOX/working; await go")
        .git();
    let mut run = sandbox.spawn(&["run", "job"]);
    run.wait_until("it works", || sandbox.exists("../working"));
    sandbox.run(&["stop"]).code(0);
    run.wait().code(4);
    assert_eq!(log(&sandbox), "up, build, down db-1");
    sandbox.write("../go", "");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(log(&sandbox), "up, build, down db-1, up, build, down db-2");
}

#[test]
fn the_instances_of_a_fan_out_are_redone() {
    let sandbox = Sandbox::new().job(
        r#"limits.parallel = 1
        steps.up = { for_each = ["a", "b"], run = 'echo {{ item }} >> $SANDBOX/log' }
        steps.test = { needs = "up", run = 'echo test >> $SANDBOX/log; [ $FLOW_ATTEMPT = 2 ]' }
        steps.down = { needs = "up", finally = true, run = 'echo down >> $SANDBOX/log' }"#,
    );
    sandbox.run(&["run", "job"]).code(1);
    sandbox.run(&["resume"]).code(0);
    assert_eq!(log(&sandbox), "a, b, test, down, a, b, test, down");
}

#[test]
fn it_runs_when_a_limit_is_reached() {
    let sandbox = around(WAITING);
    sandbox
        .run(&["run", "job", "--timeout", "5s"])
        .code(1)
        .says("out of time");
    assert!(log(&sandbox).ends_with("down db-1"), "{}", log(&sandbox));
}

#[test]
fn it_runs_after_ctrl_c_and_a_second_one_ends_it() {
    let sandbox = Sandbox::new().job(&format!(
        "{WAITING}\nsteps.up.run = 'true'
         steps.down = {{ needs = 'up', finally = true, run = 'touch $SANDBOX/closing; await closed && echo down >> $SANDBOX/log' }}"
    ));
    let interrupt = |args: &[&str]| {
        let mut run = sandbox.spawn(args);
        run.wait_until("it works", || sandbox.exists("../working"));
        run.signal(Signal::INT);
        run.wait_until("it closes", || sandbox.exists("../closing"));
        run
    };
    let mut run = interrupt(&["run", "job"]);
    run.signal(Signal::INT);
    run.wait()
        .code(130)
        .says("down has not run; `flow clean` offers to run it");
    assert_eq!(log(&sandbox), "work");

    sandbox.sh("rm ../working ../closing");
    let run = interrupt(&["resume"]);
    sandbox.write("../closed", "");
    run.wait().code(130);
    assert_eq!(log(&sandbox), "work, work, down");
}

#[test]
fn a_first_ctrl_c_lets_it_finish() {
    let sandbox = Sandbox::new().job(
        "steps.down = { finally = true, run = 'touch $SANDBOX/closing; await closed && echo down >> $SANDBOX/log' }",
    );
    let mut run = sandbox.spawn(&["run", "job"]);
    run.wait_until("it closes", || sandbox.exists("../closing"));
    run.signal(Signal::INT);
    run.wait_for_stderr("Stopping");
    sandbox.write("../closed", "");
    run.wait().code(130);
    sandbox.run(&["resume"]).code(0);
    assert_eq!(log(&sandbox), "down");
}

#[test]
fn a_pause_leaves_it_and_stopping_the_paused_run_runs_it() {
    let sandbox = around(&format!(
        "{GATE}\nsteps.work = {{ needs = 'approval', run = 'true' }}"
    ));
    sandbox
        .run(&["run", "job"])
        .code(3)
        .never_says("has not run");
    sandbox
        .run(&["clean", "--yes"])
        .code(0)
        .says("it is paused");
    assert_eq!(log(&sandbox), "up");
    sandbox.run(&["stop"]).code(0);
    assert_eq!(log(&sandbox), "up, down db-1");
    assert_eq!(sandbox.status()["status"], "stopped");
    sandbox
        .run(&["resume", "--answer", "approval=approve"])
        .code(0);
    assert_eq!(log(&sandbox), "up, down db-1, up, down db-2");
}

#[test]
fn it_never_runs_behind_a_gate_that_was_not_approved() {
    let sandbox = around(&format!(
        "{GATE}\nsteps.wipe = {{ needs = ['up', 'approval'], finally = true, run = 'echo wipe >> $SANDBOX/log' }}"
    ));
    sandbox
        .run(&["run", "job", "--answer", "approval=stop"])
        .code(4)
        .says("wipe has not run, since approval has not been approved");
    sandbox.run(&["clean", "--yes"]).code(0);
    assert_eq!(log(&sandbox), "up, down db-1");
}

#[test]
fn it_only_runs_if_its_needs_have_started() {
    let sandbox = Sandbox::new().job(
        "steps.first.run = 'echo first >> $SANDBOX/log; false'
         steps.up = { needs = 'first', when = 'false', run = 'true' }
         steps.down = { needs = 'up', finally = true, run = 'echo down >> $SANDBOX/log' }
         steps.tidy = { needs = 'first', finally = true, run = 'echo tidy >> $SANDBOX/log' }",
    );
    sandbox.run(&["run", "job"]).code(1);
    sandbox.run(&["resume", "--answer", "first=skip"]).code(0);
    assert_eq!(log(&sandbox), "first, tidy");
    assert_eq!(sandbox.status()["steps"]["down"]["status"], "skipped");
}

#[test]
fn its_failure_fails_the_run_but_not_the_next_one_and_only_it_is_redone() {
    let sandbox = Sandbox::new().job(
        "steps.last = { needs = 'down', finally = true, run = 'echo last >> $SANDBOX/log' }
         steps.up.run = 'echo up >> $SANDBOX/log'
         steps.down = { needs = 'up', finally = true, retries = 1, run = 'echo down >> $SANDBOX/log; [ $FLOW_ATTEMPT = 3 ]' }",
    );
    sandbox.run(&["run", "job"]).code(1).says("down failed");
    assert_eq!(log(&sandbox), "up, down, down, last");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(log(&sandbox), "up, down, down, last, down");
}

fn crashed() -> Sandbox {
    let sandbox = around(WAITING);
    let mut run = sandbox.spawn(&["run", "job"]);
    run.wait_until("it works", || sandbox.exists("../working"));
    assert!(run.kill());
    sandbox
}

#[test]
fn after_a_crash_a_resume_does_not_set_up_twice() {
    let sandbox = crashed();
    crate::support::wait_until("its steps are gone", || sandbox.processes().is_empty());
    sandbox.write("../go", "");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(log(&sandbox), "up, work, work, down db-1");
}

#[test]
fn after_a_crash_clean_offers_to_run_it() {
    let sandbox = crashed();
    sandbox
        .run(&["status"])
        .says("`flow clean` offers to run it");
    sandbox
        .run(&["clean"])
        .code(0)
        .says("`--yes` runs that")
        .says("Removed 0 runs");
    assert_eq!(log(&sandbox), "up, work");
    let mut terminal = sandbox.in_terminal(&["clean"]);
    terminal
        .expect("Run it now?")
        .press("y\n")
        .expect("Removed 1 run");
    assert_eq!(log(&sandbox), "up, work, down db-1");

    let sandbox = crashed();
    sandbox
        .run(&["clean", "--yes"])
        .code(0)
        .says("Removed 1 run");
    assert_eq!(log(&sandbox), "up, work, down db-1");
}

#[test]
fn steps_that_cannot_take_a_key_are_told_so() {
    let sandbox = Sandbox::new().playbook("inner", UP_AND_DOWN).job(
        "steps.a = { role = 'reader', prompt = 'Go', finally = true }
             steps.b = { run = 'true', raw = true, fresh = true }
             steps.c = { run = 'true', finally = true, for_each = [1], edit = 'x' }
             steps.d = { run = 'true', needs = 'c' }
             steps.e.playbook = 'inner'",
    );
    sandbox
        .run(&["check", "job"])
        .code(2)
        .says("`finally` means nothing on this agent step")
        .says("`raw` means nothing on this command step")
        .says("`fresh` means nothing on this command step")
        .says("a step with `finally` cannot have `for_each`")
        .says("a step with `finally` cannot have `edit`")
        .says("`c` has `finally`, so it runs after all other steps")
        .says("`inner` cannot run as a step");
}
