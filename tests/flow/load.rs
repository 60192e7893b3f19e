//! Deep values, many steps, busy trees and scarce files.

use crate::support::Sandbox;
use indoc::{formatdoc, indoc};

#[cfg(target_os = "linux")]
fn limited(sandbox: &Sandbox, limits: &str) -> crate::support::Background {
    sandbox.start(
        sandbox
            .command("sh")
            .args(["-c", &format!("{limits}; exec flow run job")]),
        b"",
    )
}

fn nested(depth: usize) -> String {
    "[".repeat(depth) + &"]".repeat(depth)
}

#[test]
fn an_item_that_is_nested_too_deep_goes_back_to_its_agent() {
    let sandbox = Sandbox::new()
        .file("../1", format!(r#"{{"items": [{}]}}"#, nested(125)))
        .file("../2", format!(r#"{{"items": [{}]}}"#, nested(100)))
        .agent("cat $SANDBOX/$FLOW_ATTEMPT")
        .job(indoc! {r#"
            steps.list = { role = "reader", prompt = "Go", schema = { required = ["items"] } }
            steps.work = { needs = "list", for_each = "steps.list.data.items", run = "true" }
        "#});
    sandbox.run(&["run", "job"]).code(0);
    assert!(
        sandbox
            .read("../list.2.brief")
            .contains("item 1 is nested deeper than the limit of 100")
    );
    assert_eq!(sandbox.steps(), "list:done×2 work:done work[1]:done");
}

#[test]
fn an_input_that_is_nested_too_deep_is_refused() {
    let sandbox = Sandbox::new()
        .file("data", format!(r#"{{"list": {}}}"#, nested(126)))
        .playbook("inner", "inputs.list.default = []\nsteps.a.prompt = '{{ inputs.list | length }}'")
        .job(indoc! {r#"
            steps.read = { run = "cat data", schema = { required = ["list"] } }
            steps.part = { needs = "read", playbook = "inner", with.list = "{{ steps.read.data.list }}" }
        "#});
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stderr_has("input `list` is nested deeper than the limit of 100");
    assert_eq!(sandbox.steps(), "read:done part:failed");
}

#[test]
#[cfg(target_os = "linux")]
fn instances_count_towards_the_limit_on_steps() {
    let inner: String = (0..5000)
        .map(|number| format!("steps.s{number}.run = 'touch ran'\n"))
        .collect();
    let sandbox = Sandbox::new()
        .playbook("inner", &inner)
        .job("steps.all = { playbook = 'inner', for_each = 'range(1000) | list' }");
    let flow = limited(&sandbox, "ulimit -v 1000000; ulimit -t 30");
    flow.wait()
        .code(1)
        .stderr_has("would have 5001001 steps, more than the limit of 50000");
    assert!(!sandbox.exists("ran"));
}

#[test]
fn a_landing_gets_its_turn_among_commands_that_overlap() {
    let sandbox = Sandbox::new().git().job(indoc! {r#"
        steps.write = { run = "touch work", edit = "work" }
        steps.long.run = "await go"
        steps.short.run = "await accepted"
        steps.next = { needs = "short", run = "test -e work" }
    "#});
    let mut flow = sandbox.spawn(&["run", "job", "-j", "4"]);
    flow.wait_until("the work waits", || {
        sandbox.status_so_far()["steps"]["write"]["reason"].is_string()
    });
    sandbox.write("../accepted", "");
    flow.wait_for_stderr("✓ short");
    sandbox.write("../go", "");
    flow.wait().code(0);
}

#[test]
fn a_timeout_limits_each_command_of_an_attempt_on_its_own() {
    let job = |timeout: &str, accept: &str| {
        format!("steps.a = {{ timeout = '{timeout}', accept = [{accept}] }}")
    };
    let together_over = job("4s", &"{ run = 'sleep 0.7' },".repeat(6));
    Sandbox::new()
        .job(&together_over)
        .run(&["run", "job"])
        .code(0);
    let one_over = job("200ms", "{ run = 'await never' }");
    Sandbox::new()
        .job(&one_over)
        .run(&["run", "job"])
        .code(1)
        .stdout_has("200ms");
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_takes_orders_again_after_it_has_run_out_of_files() {
    use std::os::unix::net::UnixStream;
    const FILES: usize = 64;
    let sandbox = Sandbox::new().job("steps.a.run = 'touch $SANDBOX/started; await never'");
    let mut flow = limited(&sandbox, &format!("ulimit -n {FILES}"));
    flow.wait_until("the step is at work", || sandbox.exists("../started"));
    let socket = sandbox.run_dir().join("control");
    let callers: Vec<UnixStream> = (0..FILES)
        .map(|_| UnixStream::connect(&socket).unwrap())
        .collect();
    let last_file = format!("/proc/{}/fd/{}", flow.pid(), FILES - 1);
    flow.wait_until("it has no file left", || {
        std::fs::read_link(&last_file).is_ok()
    });
    drop(callers);
    sandbox.run(&["stop"]).code(0);
    flow.wait().code(4);
}

#[test]
fn work_that_is_sent_back_while_it_is_about_to_land_is_redone() {
    // A landing first asks git for the branch.
    let git = formatdoc! {r#"
        case "$*" in *--show-current*)
            if grep -qs '"ended","step":"write"' $SANDBOX/project/.flow/runs/*/journal.jsonl; then
                touch $SANDBOX/landing; await go
            fi
        esac
        exec {} "$@"
    "#, which::which("git").unwrap().display()};
    let sandbox = Sandbox::new()
        .git()
        .script("../bin/git", &git)
        .job(indoc! {r#"
        steps.plan.prompt = "{{ attempt }}"
        steps.review = { needs = "plan", gate = "Good?", revise = "plan" }
        steps.write = { needs = "plan", run = "touch work.{{ steps.plan.text }}", edit = "work.*" }
    "#});
    let mut flow = sandbox.spawn(&["run", "job", "--wait"]);
    flow.wait_until("the landing has begun", || sandbox.exists("../landing"));
    sandbox.run(&["answer", "review=revise"]).code(0);
    sandbox.write("../go", "");
    flow.wait_for_stderr("✓ write");
    sandbox.run(&["answer", "review=approve"]).code(0);
    flow.wait().code(0);
    assert_eq!(sandbox.sh("ls"), "work.2\n");
}
