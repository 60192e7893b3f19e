//! `FLOW_PORT`.

use crate::support::Sandbox;
use indoc::indoc;
use std::net::TcpListener;

/// `note NAME` keeps the variable's value as `../NAME.port`.
fn project() -> Sandbox {
    Sandbox::new().script("../bin/note", r#"echo "$FLOW_PORT" >> "$SANDBOX/$1.port""#)
}

/// The value that was noted last.
#[track_caller]
fn port(sandbox: &Sandbox, name: &str) -> u16 {
    let noted = sandbox.read(format!("../{name}.port"));
    noted.lines().last().unwrap().parse().unwrap()
}

#[track_caller]
fn assert_apart(ports: &[u16]) {
    let mut ports = ports.to_vec();
    ports.sort();
    assert!(
        ports.windows(2).all(|two| two[1] - two[0] >= 10),
        "{ports:?}"
    );
}

#[test]
fn all_that_runs_in_a_runs_tree_has_the_same_ports() {
    let playbook = indoc! {"
        steps.serve.run = 'note command'
        [steps.work]
        role = 'worker'
        prompt = 'Go'
        needs = 'serve'
        accept = [{ run = 'note criterion' }, { checks = true }]
    "};
    let sandbox = project()
        .agent("note agent; echo new > a")
        .job(playbook)
        .config(indoc! {"
            project = { checks = ['note check'], install = ['note install'] }
            workspace.setup = ['note setup']
        "})
        .git()
        .script(".git/hooks/pre-commit", "note hook");
    sandbox.run(&["run", "job", "--branch"]).code(0);

    let first = port(&sandbox, "command");
    assert_eq!(port(&sandbox, "hook"), first);
    let agents = port(&sandbox, "agent");
    assert_eq!(port(&sandbox, "criterion"), agents);
    // In the sandbox, an agent always has a worktree.
    assert_eq!(agents == first, !crate::support::is_confined());
    // These may also run in other trees, which have ports of their own.
    for (name, own) in [("setup", first), ("install", first), ("check", agents)] {
        let noted = sandbox.read(format!("../{name}.port"));
        let ports: Vec<u16> = noted.lines().map(|line| line.parse().unwrap()).collect();
        assert!(ports.contains(&own), "{name}: {ports:?}");
    }
    if let Ok(range) = std::fs::read_to_string("/proc/sys/net/ipv4/ip_local_port_range") {
        let ends: Vec<u16> = range.split_whitespace().flat_map(str::parse).collect();
        assert!(first + 9 < ends[0] || first > ends[1], "{first} {range}");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap"]
fn all_that_runs_in_the_sandbox_has_them_too() {
    crate::support::confined(all_that_runs_in_a_runs_tree_has_the_same_ports);
}

#[test]
fn each_worktree_has_its_own_ports_and_its_checks_get_those() {
    let playbook = indoc! {"
        steps.here.run = 'note here'
        steps.a = { role = 'worker', prompt = 'Go', edit = 'a', needs = 'here', accept.checks = true }
        steps.b = { role = 'worker', prompt = 'Go', edit = 'b', needs = 'here', accept.checks = true }
    "};
    let sandbox = project()
        .agent("note $FLOW_STEP; await a.port; await b.port; echo new > $FLOW_STEP")
        .job(playbook)
        .config("project.checks = ['[ ! -e $FLOW_STEP ] || note check-$FLOW_STEP']")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    assert_apart(&["here", "a", "b"].map(|name| port(&sandbox, name)));
    for step in ["a", "b"] {
        let checked = sandbox.read(format!("../check-{step}.port"));
        assert_eq!(
            checked.lines().next(),
            Some(&*port(&sandbox, step).to_string())
        );
    }
}

#[test]
fn a_killed_run_keeps_its_ports_with_a_server_on_them_and_no_other_run_gets_them() {
    let playbook = indoc! {"
        steps.serve.run = 'note serve; await go'
        steps.use = { run = 'note use', needs = 'serve' }
    "};
    let sandbox = project()
        .job(playbook)
        .playbook("other", "steps.look.run = 'note other'");
    let mut run = sandbox.spawn(&["run", "job"]);
    run.wait_until("the step runs", || {
        sandbox.exists("../serve.port") && !sandbox.read("../serve.port").is_empty()
    });
    let id = sandbox.status()["id"].as_str().unwrap().to_owned();
    let first = port(&sandbox, "serve");
    let _server = TcpListener::bind(("127.0.0.1", first + 9)).unwrap();
    run.kill();

    sandbox.run(&["run", "other"]).code(0);
    assert_apart(&[first, port(&sandbox, "other")]);
    sandbox.write("../go", "");
    sandbox.run(&["resume", &id]).code(0);
    assert_eq!(port(&sandbox, "use"), first);
}

#[test]
fn a_live_runs_ports_are_not_given_to_a_user_with_another_state_folder() {
    let sandbox = project()
        .job("steps.serve.run = 'note serve; await go'")
        .playbook("other", "steps.look.run = 'note other'");
    let mut run = sandbox.spawn(&["run", "job"]);
    run.wait_until("the step runs", || sandbox.exists("../serve.port"));
    sandbox.sh("XDG_STATE_HOME=$SANDBOX/other-state flow run other");
    sandbox.write("../go", "");
    run.wait().code(0);
    assert_apart(&[port(&sandbox, "serve"), port(&sandbox, "other")]);
}

#[test]
fn a_project_in_which_nothing_runs_keeps_its_ports_from_another() {
    let sandbox = project().job("steps.look.run = 'note first'");
    sandbox.run(&["run", "job"]).code(0);
    let first = port(&sandbox, "first");
    // The note now says that these ports are another project's.
    let note = format!("../home/.local/state/flow/ports/{first}");
    sandbox.write(&note, sandbox.read(&note).replace("/project", "/home"));
    sandbox.run(&["run", "job"]).code(0);
    assert_apart(&[first, port(&sandbox, "first")]);
}

#[test]
fn damaged_notes_stop_no_run_and_the_doctors_checks_get_ports() {
    let sandbox = project()
        .job("steps.look.run = 'note look'")
        .config("project.checks = ['note doctor']")
        .file("../home/.local/state/flow/ports/65535", "{")
        .file("../home/.local/state/flow/ports/20000/x", "")
        .file("../home/.local/state/flow/ports/x", "");
    sandbox.run(&["run", "job"]).code(0);
    sandbox.run(&["doctor", "--checks"]);
    assert!(port(&sandbox, "look") >= 20_000 && port(&sandbox, "doctor") >= 20_000);
}
