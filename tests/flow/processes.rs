//! Nothing of a run outlives it.

use crate::support::{Background, Sandbox, Signal, is_alive, is_confined, wait_until};
use indoc::indoc;

/// Leaves a grandchild that ignores polite signals and, where the system can, one in a session of its own.
const STUBBORN: &str = indoc! {r#"
    [ ! -e $SANDBOX/resumed ] || exit 0
    sh -c 'trap "" INT TERM HUP; touch $SANDBOX/deaf; await never' &
    [ "$(uname)" != Linux ] || (setsid sh -c 'trap "" INT TERM; await never' &)
    await deaf; touch $SANDBOX/started; await never
"#};

fn stubborn() -> (Sandbox, Background) {
    let sandbox = Sandbox::new()
        .agent(STUBBORN)
        .job("steps.a = { role = 'reader', prompt = 'Go' }");
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("the agent is at work", || sandbox.exists("../started"));
    (sandbox, flow)
}

#[track_caller]
fn resumes(sandbox: &Sandbox) {
    sandbox.write("../resumed", "");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(
        (sandbox.steps().as_str(), sandbox.processes()),
        ("a:done×2", vec![])
    );
}

#[test]
pub fn whatever_signal_ends_flow_nothing_is_left_and_others_are_untouched() {
    // Children inherit an ignored signal, as under `nohup`, but not a handled one.
    signal_hook::flag::register_conditional_default(
        Signal::HUP.as_raw(),
        std::sync::Arc::new(true.into()),
    )
    .unwrap();
    let (_other_sandbox, other) = stubborn();
    let others = other.descendants();
    for (signal, code) in [
        (Signal::INT, Some(130)),
        (Signal::TERM, Some(130)),
        (Signal::HUP, None),
        (Signal::KILL, None),
    ] {
        let (sandbox, mut flow) = stubborn();
        let descendants = flow.descendants();
        flow.signal(signal);
        assert_eq!(flow.wait().status.code(), code);
        wait_until("nothing is left", || {
            sandbox.processes().is_empty() && !descendants.iter().any(|&pid| is_alive(pid))
        });
        assert_eq!(sandbox.status()["status"], "interrupted");
        resumes(&sandbox);
    }
    // Its `sleep`s come and go.
    assert!(others.iter().filter(|&&pid| is_alive(pid)).count() >= 4);
}

#[test]
pub fn stop_ends_a_run_from_another_terminal() {
    let (sandbox, flow) = stubborn();
    sandbox
        .run(&["resume"])
        .code(2)
        .stderr_has("is still running");
    sandbox.run(&["stop"]).code(0);
    flow.wait().code(4);
    assert_eq!(sandbox.processes(), []);
    resumes(&sandbox);
}

#[test]
pub fn resume_ends_what_a_killed_supervisor_left() {
    let (sandbox, mut flow) = stubborn();
    flow.signal(Signal::STOP);
    let children = sandbox.sh(&format!(
        "ps -A -o pid= -o ppid= | awk '$2 == {} {{ print $1 }}'",
        flow.pid()
    ));
    sandbox.sh(&format!("kill -9 {}", children.replace('\n', " ")));
    flow.signal(Signal::KILL);
    flow.wait();
    // A sandbox ends with its supervisor.
    assert!(is_confined() || !sandbox.processes().is_empty());
    resumes(&sandbox);
}

/// Neither its parent, its session nor its environment says whose it is.
#[cfg(target_os = "linux")]
const ESTRANGED: &str = indoc! {r#"
    [ ! -e $SANDBOX/resumed ] || exit 0
    child='echo $$ >> $SANDBOX/children; await never'
    (env -i PATH=$PATH SANDBOX=$SANDBOX sh -c "$child" &)
    (setsid env -i PATH=$PATH SANDBOX=$SANDBOX sh -c "$child" &)
    await never
"#};

#[test]
#[cfg(target_os = "linux")]
pub fn children_with_no_environment_do_not_outlive_a_killed_supervisor() {
    for flow_survives in [true, false] {
        let sandbox = Sandbox::new().agent(ESTRANGED).file("../children", "");
        let sandbox = sandbox.job("steps.a = { role = 'reader', prompt = 'Go', retries = 0 }");
        let mut flow = sandbox.spawn(&["run", "job"]);
        flow.wait_until("both children run", || {
            sandbox.read("../children").lines().count() == 2
        });
        flow.signal(Signal::STOP);
        sandbox.sh(&format!(
            "kill -9 $(ps -A -o pid= -o ppid= | awk '$2 == {} {{ print $1 }}')",
            flow.pid()
        ));
        if flow_survives {
            flow.signal(Signal::CONT);
            flow.wait().code(1).says("its supervisor was killed");
            assert_eq!(sandbox.processes(), []);
        } else {
            flow.kill();
            resumes(&sandbox);
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
pub fn flows_own_git_does_not_outlive_it() {
    let sandbox = Sandbox::new()
        .agent("true")
        .job("steps.a = { role = 'worker', prompt = 'Go' }")
        .git();
    let git = std::fs::read_link(sandbox.path("../bin/git")).unwrap();
    let slow = format!(
        "[ $7 != status ] || {{ touch $SANDBOX/slow; exec await never; }}\nexec {} \"$@\"",
        git.display()
    );
    let sandbox = sandbox.script("../bin/git", &slow);
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("git is at work", || sandbox.exists("../slow"));
    flow.kill();
    wait_until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
pub fn a_second_ctrl_c_kills_at_once() {
    let sandbox = Sandbox::new().job(
        r#"steps.a.run = "trap '' INT; trap 'touch asked-twice' TERM; touch started; while :; do sleep 0.02; done""#,
    );
    let mut terminal = sandbox.in_terminal(&["run", "job"]);
    wait_until("it runs", || sandbox.exists("started"));
    assert_eq!(
        terminal
            .press("\x03")
            .expect("Ctrl-C again")
            .press("\x03")
            .wait()
            .code(),
        Some(130)
    );
    assert_eq!(sandbox.processes(), []);
}

#[test]
pub fn ctrl_z_suspends_the_children_too() {
    let sandbox = Sandbox::new().job("steps.a.run = 'touch started; await go'");
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it runs", || sandbox.exists("started"));
    let is_stopped = |pid: &str| {
        sandbox
            .sh(&format!("ps -o stat= -p {pid}"))
            .trim()
            .starts_with('T')
    };
    let own = flow.pid().to_string();
    let shells = sandbox
        .processes()
        .into_iter()
        .filter(|(_, name)| name == "sh");
    let child = shells.map(|(pid, _)| pid).min().unwrap().to_string();
    flow.signal(Signal::TSTP);
    flow.wait_until("both are stopped", || {
        is_stopped(&own) && is_stopped(&child)
    });
    sandbox.write("../go", "");
    flow.signal(Signal::CONT);
    flow.wait().code(0);
}

#[test]
pub fn a_server_that_holds_the_pipe_ends_with_its_step() {
    let sandbox = Sandbox::new().job(indoc! {r#"
        steps.a.run = "await never & echo $! > pid"
        steps.b = { needs = "a", run = "! kill -0 $(cat pid)" }
    "#});
    sandbox.run(&["run", "job"]).code(0);
}

#[test]
pub fn a_step_that_runs_too_long_is_ended() {
    let sandbox = Sandbox::new().job("steps.a = { run = 'await never', timeout = '200ms' }");
    sandbox.run(&["run", "job"]).code(1).says("timed out after");
    assert_eq!(sandbox.processes(), []);
}

fn claude_like(script: &str, keys: &str) -> Sandbox {
    Sandbox::new().stand_in("claude", script).job(&format!(
        "[steps.a]\nrole = 'reader'\nprompt = 'Go'\n{keys}"
    ))
}

#[test]
pub fn an_agent_that_prints_its_result_and_never_exits_is_done() {
    let sandbox = claude_like(
        r#"echo '{"type":"result","subtype":"success","result":"Done"}'; await never"#,
        "",
    );
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        (
            sandbox.read(sandbox.run_dir().join("a.md")).as_str(),
            sandbox.processes()
        ),
        ("Done", vec![])
    );
}

#[test]
pub fn a_stream_that_stops_with_no_result_times_out_and_is_retried() {
    let sandbox = claude_like("await never", "timeout = '300ms'\nretries = 1");
    sandbox.run(&["run", "job"]).code(1).says("went silent");
    assert_eq!(sandbox.steps(), "a:failed×2");
}
