//! Only working time counts, whatever the machine's clocks do. libfaketime moves them.
#![cfg(target_os = "linux")]

use crate::support::{Background, Sandbox, Signal};

/// Starts a run that waits for `../go`. `../clock` says how far its clocks are ahead.
fn start(sandbox: &Sandbox, moves_steady_clock: bool) -> Background {
    let library = sandbox.sh("faketime -m -f +0 sh -c 'printf %s $LD_PRELOAD'");
    sandbox.write("../clock", "+0");
    let mut command = sandbox.command("flow");
    command
        .args(["run", "job"])
        .env("LD_PRELOAD", library)
        .env("FAKETIME_TIMESTAMP_FILE", sandbox.path("../clock"))
        .envs([("FAKETIME_NO_CACHE", "1"), ("NO_FAKE_STAT", "1")])
        .env(
            "FAKETIME_DONT_FAKE_MONOTONIC",
            if moves_steady_clock { "0" } else { "1" },
        );
    let mut flow = sandbox.start(&mut command, b"");
    flow.wait_until("it runs", || sandbox.exists("../started"));
    flow
}

fn project() -> Sandbox {
    Sandbox::new().system_programs(&["faketime"]).job(
        "limits.timeout = '1h'
         steps.a = { run = 'touch $SANDBOX/started; await go', timeout = '1h' }
         steps.b = { needs = 'a', run = 'true' }",
    )
}

#[track_caller]
fn assert_no_hours(sandbox: &Sandbox, flow: Background) {
    sandbox.write("../go", "");
    let outcome = flow.wait().code(0);
    let hours = regex::Regex::new(r"\b\d+h").unwrap();
    assert!(!hours.is_match(&format!("{outcome:?}")), "{outcome:?}");
    let seconds = sandbox.status()["seconds"].as_f64().unwrap();
    assert!(seconds > 0.0 && seconds < 600.0, "{seconds}");
}

/// A laptop's sleep moves only the wall clock.
#[test]
#[ignore = "needs faketime"]
fn a_jump_of_the_wall_clock_is_no_working_time() {
    let sandbox = project();
    let flow = start(&sandbox, false);
    sandbox.sh("printf +2h > ../next; mv ../next ../clock");
    assert_no_hours(&sandbox, flow);
}

#[test]
#[ignore = "needs faketime"]
fn the_time_in_which_flow_is_stopped_is_no_working_time() {
    for signal in [Signal::STOP, Signal::TSTP] {
        let sandbox = project();
        let mut flow = start(&sandbox, true);
        let state = format!("ps -o stat= -p {}", flow.pid());
        flow.signal(signal);
        flow.wait_until("it is stopped", || sandbox.sh(&state).contains('T'));
        if signal == Signal::TSTP {
            assert_eq!(sandbox.status()["seconds"], sandbox.status()["seconds"]);
        }
        sandbox.sh("printf +2h > ../next; mv ../next ../clock");
        flow.signal(Signal::CONT);
        assert_no_hours(&sandbox, flow);
    }
}
