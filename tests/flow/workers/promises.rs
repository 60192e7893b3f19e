//! The promises under "When something fails" in docs/workers.md.

use super::fleet::{Fleet, ONE_WRITER, RUN, Worker};
use super::liar::Liar;
use super::relay::Relay;
use crate::budget::{NOTES_SHARE, TWO_THEN_ONE};
use crate::limits::PRICED;
use crate::support::{Sandbox, Signal, wait_until};
use std::time::{Duration, Instant};

/// The worker `first` waits for the test, and any other does not.
const AGENT: &str = "echo $WORKER >> $SANDBOX/starts; echo $WORKER >> out
    if [ $WORKER = first ]; then touch $SANDBOX/started; await go; fi";

fn fleet() -> Fleet {
    Fleet::new(Sandbox::new().job(ONE_WRITER), AGENT)
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn the_attempt_of_a_killed_worker_goes_to_another() {
    let fleet = fleet().worker_timeout("4s");
    let mut first = fleet.worker("first");
    let flow = fleet.run_until_started();
    let name = first.name();
    first.process.kill();
    wait_until("its agent is gone", || first.machine.processes().is_empty());
    let _second = fleet.worker("second");
    flow.wait()
        .code(0)
        .says(&format!("its worker {name} is lost"));
    assert_eq!(fleet.project.read("out"), "second\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_worker_that_is_cut_off_ends_its_agent_and_the_work_lands_once() {
    let fleet = fleet().worker_timeout("4s");
    let relay = Relay::to(fleet.server.address);
    let machine = fleet
        .machine("first")
        .env("TEMPORAL_ADDRESS", &relay.address.to_string());
    let mut first = Worker::on(machine, &["--slots", "1"]);
    let flow = fleet.run_until_started();
    assert!(first.has_agents());
    relay.cut();
    let _second = fleet.worker("second");
    first
        .process
        .wait_for_stderr("stopped, since Temporal has not heard");
    assert!(!first.has_agents());
    flow.wait().code(0);
    assert_eq!(fleet.project.read("out"), "second\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_quiet_attempt_sends_fewer_heartbeats_and_still_hears_a_stop() {
    let fleet = fleet();
    let relay = Relay::to(fleet.server.address);
    let machine = fleet
        .machine("first")
        .env("TEMPORAL_ADDRESS", &relay.address.to_string());
    let worker = Worker::on(machine, &["--slots", "1"]);
    let mut flow = fleet.run_until_started();
    let (mut carried, mut since) = (0, Instant::now());
    // With a heartbeat each second, this would never be so.
    flow.wait_until("the wire is silent for over two seconds", || {
        if relay.bytes_carried() != carried {
            (carried, since) = (relay.bytes_carried(), Instant::now());
        }
        since.elapsed() > Duration::from_millis(2500)
    });
    flow.signal(Signal::INT);
    flow.wait().code(130);
    wait_until("its agent is gone", || !worker.has_agents());
    assert_eq!(fleet.project.read("../starts"), "first\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn an_attempt_outlives_its_run_and_resume_collects_it() {
    for ends_before_resume in [true, false] {
        let fleet = fleet();
        let project = &fleet.project;
        let mut worker = fleet.worker("first");
        fleet.run_until_started().kill();
        if ends_before_resume {
            project.write("../go", "");
            worker.process.wait_for_stderr(": passed");
        }
        let mut flow = project.spawn(&["resume"]);
        flow.wait_until("the step has started again", || {
            fleet.events("started").len() == 2
        });
        project.write("../go", "");
        flow.wait().code(0);
        assert_eq!(project.read("out"), "first\n");
        assert_eq!(project.read("../starts"), "first\n");
        assert_eq!(project.steps(), "a:done");
    }
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn an_attempt_whose_run_is_dead_keeps_to_the_deadline() {
    let fleet = fleet();
    fleet
        .project
        .write(".flow/config.toml", "limits.timeout = '15s'");
    let mut worker = fleet.worker("first");
    fleet.run_until_started().kill();
    worker.process.wait_for_stderr(": interrupted");
    assert!(!worker.has_agents());
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn stop_ends_a_remote_agent_and_resume_goes_on() {
    let fleet = fleet();
    let worker = fleet.worker("first");
    let flow = fleet.run_until_started();
    fleet.project.run(&["stop"]).code(0);
    flow.wait().code(4);
    assert!(!worker.has_agents());
    assert!(!fleet.project.exists("out"));

    fleet.project.write("../go", "");
    fleet.project.run(&["resume"]).code(0);
    assert!(fleet.project.exists("out"));
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn stop_undo_and_a_resume_without_workers_end_the_agents_of_a_dead_run() {
    let fleet = fleet();
    let worker = fleet.worker("first");
    for command in [&["stop"][..], &["undo"], &["resume", "--no-workers"]] {
        fleet.run_until_started().kill();
        assert!(worker.has_agents());
        fleet.project.run(command).code(0);
        wait_until("the agent is gone", || !worker.has_agents());
        fleet.project.sh("rm ../started");
    }
    assert!(fleet.project.exists("../ran-at-home"));
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn clean_keeps_a_dead_run_until_it_has_stopped_its_agents() {
    let mut fleet = fleet();
    let worker = fleet.worker("first");
    fleet.run_until_started().kill();
    let kept = fleet.project.run(&["clean"]).code(0);
    kept.stdout_has("Removed 0 runs").stderr_has("on workers");
    assert!(worker.has_agents());
    let removed = fleet.project.run(&["clean", "--yes"]).code(0);
    removed.stdout_has("Removed 1 run");
    wait_until("the agent is gone", || !worker.has_agents());

    fleet.project.sh("rm ../started");
    fleet.run_until_started().kill();
    fleet.server.kill();
    let kept = fleet.project.run(&["clean", "--yes"]).code(0);
    kept.stdout_has("Removed 0 runs").stderr_has("`flow stop ");
    fleet.project.run(&["stop"]).code(0);
    let removed = fleet.project.run(&["clean", "--yes"]).code(0);
    removed.stdout_has("Removed 1 run");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn work_that_an_agent_stashes_on_a_worker_comes_home_as_a_patch() {
    let agent = "[ $FLOW_ATTEMPT = 1 ] || exit 0; echo fix > out; git stash -qu";
    let fleet = Fleet::new(Sandbox::new().job(super::fleet::ONE_WRITER), agent);
    let _worker = fleet.worker("first");
    let patch = "patches/a.1.hidden.patch";
    let outcome = fleet.project.run(super::fleet::RUN);
    outcome.code(0).stdout_has(patch);
    fleet.project.sh(&format!("git apply .flow/runs/*/{patch}"));
    assert_eq!(fleet.project.read("out"), "fix\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_run_waits_out_a_restart_of_the_server() {
    let mut fleet = fleet().worker_timeout("3m");
    let _worker = fleet.worker("first");
    let mut flow = fleet.run_until_started();
    fleet.server.kill();
    flow.wait_for_stderr("Temporal cannot be reached, so the run waits for it");
    fleet.project.write("../go", "");
    fleet.server.start_again();
    flow.wait().code(0);
    assert_eq!(fleet.project.read("out"), "first\n");
    assert_eq!(fleet.project.read("../starts"), "first\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_run_says_that_no_worker_polls_and_waits() {
    let fleet = fleet();
    let mut flow = fleet.project.spawn(RUN);
    flow.wait_for_stderr("start one with `flow worker --queue flow`");
    let _worker = fleet.worker("late");
    flow.wait().code(0);
    assert_eq!(fleet.project.read("out"), "late\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_run_that_waits_for_a_worker_can_be_stopped() {
    let fleet = fleet();
    let mut flow = fleet.project.spawn(RUN);
    flow.wait_for_stderr("no worker is free");
    flow.signal(Signal::INT);
    flow.wait()
        .code(130)
        .never_says("has not said that it has stopped");
    let _worker = fleet.worker("late");
    fleet.project.run(&["resume"]).code(0);
    assert_eq!(fleet.project.read("../starts"), "late\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_worker_of_another_version_is_refused_by_name() {
    let fleet = fleet();
    let liar = Liar::new(&fleet);
    let flow = fleet.project.spawn(RUN);
    liar.pass_on(|input| input.set(".version", "9.9.9 (protocol 7)"), |_| {});
    flow.wait()
        .code(1)
        .says("the worker liar cannot take it")
        .says("the run is flow 9.9.9 (protocol 7); give both the same version");
    assert_eq!(
        fleet.project.read("../starts"),
        "honest\n",
        "only the liar's warm-up ran"
    );
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn after_sigterm_a_worker_finishes_what_it_has_and_takes_no_more() {
    let playbook =
        format!("{ONE_WRITER}\nsteps.b = {{ role = 'worker', prompt = 'Go', needs = 'a' }}");
    let fleet = Fleet::new(Sandbox::new().job(&playbook), AGENT);
    let mut first = fleet.worker("first");
    let mut flow = fleet.run_until_started();
    first.process.signal(Signal::TERM);
    first
        .process
        .wait_for_stderr("It takes no more, and finishes 1 attempt");
    fleet.project.write("../go", "");
    first.process.wait().code(0);
    flow.wait_for_stderr("no worker is free");
    let _second = fleet.worker("second");
    flow.wait().code(0);
    assert_eq!(fleet.project.read("out"), "first\nsecond\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_second_signal_hands_the_attempt_back_at_once() {
    let fleet = fleet().worker_timeout("1h");
    let mut first = fleet.worker("first");
    let flow = fleet.run_until_started();
    first.process.signal(Signal::TERM);
    first.process.wait_for_stderr("It takes no more");
    first.process.signal(Signal::TERM);
    first.process.wait().code(0);
    assert_eq!(first.machine.processes(), []);
    let _second = fleet.worker("second");
    flow.wait().code(0).says("it has been told to end");
    assert_eq!(fleet.project.read("../starts"), "first\nsecond\n");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn an_attempt_whose_run_is_dead_keeps_to_the_budget() {
    let project = Sandbox::new()
        .config("provider = 'claude'\nlimits.budget = 0.5")
        .job("steps.a = { role = 'worker', prompt = 'Go', accept.judge = 'Good' }");
    let fleet = Fleet::new(project, "");
    let claude = format!(
        "echo agent$FLOW_JUDGE >> $SANDBOX/starts; touch $SANDBOX/started; await go\n{PRICED}"
    );
    let mut worker = Worker::on(fleet.machine("first").stand_in("claude", &claude), &[]);
    fleet.run_until_started().kill();
    fleet.project.write("../go", "");
    worker.process.wait_for_stderr(": interrupted");

    assert_eq!(fleet.project.read("../starts"), "agent\n");
    fleet.project.run(&["resume"]).code(1).says("is spent");
    assert_eq!(fleet.project.status()["cost"], 1.0);
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn the_cost_of_an_attempt_with_a_lost_worker_reads_at_least() {
    let project = Sandbox::new().config("provider = 'claude'").job(ONE_WRITER);
    let fleet = Fleet::new(project, "").worker_timeout("4s");
    let worker = |name| {
        let machine = fleet.machine(name);
        Worker::on(
            machine.stand_in("claude", &format!("{AGENT}\n{PRICED}")),
            &[],
        )
    };
    let mut first = worker("first");
    let flow = fleet.run_until_started();
    first.process.kill();
    let _second = worker("second");
    flow.wait().code(0).stdout_has("at least $1.00");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn attempts_on_workers_share_the_budget() {
    let project = Sandbox::new()
        .config("provider = 'claude'\nlimits.budget = 10")
        .job(TWO_THEN_ONE);
    let fleet = Fleet::new(project, "");
    let machine = fleet.machine("first").stand_in("claude", NOTES_SHARE);
    let _worker = Worker::on(machine, &["--slots", "2"]);
    fleet.project.run(RUN).code(0);
    assert_eq!(fleet.project.sh("sort ../shares"), "a 5\nb 5\nc 8\n");
}
