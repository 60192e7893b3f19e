//! A project whose folder is renamed while it has runs.

use crate::support::Sandbox;

/// The step after the gate needs the tree's repo and its link, which both lead to the project.
fn project() -> Sandbox {
    Sandbox::new()
        .config("workspace.link = ['data']")
        .job(
            "steps.first = { run = 'echo $FLOW_ATTEMPT > first', edit = 'first' }
            steps.pause = { needs = 'first', gate = 'Go on?' }
            steps.last = { needs = 'pause', run = 'git show HEAD:a > last; cat data/set >> last', edit = 'last' }",
        )
        .file(".gitignore", "data\n")
        .file("data/set", "linked\n")
        .file("a", "old\n")
        .git()
}

fn tree(sandbox: &Sandbox) -> String {
    let status = sandbox.status();
    status["branch"]["repos"][0]["tree"]
        .as_str()
        .unwrap()
        .into()
}

const APPROVE: &[&str] = &["--answer", "pause=approve"];

#[test]
fn a_paused_run_keeps_its_tree_and_resumes_in_the_renamed_project() {
    let mut sandbox = project();
    sandbox.run(&["run", "job", "one", "--branch"]).code(3);
    let tree = tree(&sandbox);
    sandbox.write(format!("{tree}/a"), "mine\n");
    for name in ["renamed", "renamed again"] {
        sandbox.rename_project(name);
        let other = [&["run", "job", "two", "--branch"], APPROVE].concat();
        sandbox.run(&other).code(0);
        let cleaned = sandbox.run(&["clean", "--yes"]);
        cleaned.code(0).never_says("delete it");
        sandbox.run(&["resume", "one"]).code(3).never_says("edited");
        assert_eq!(
            sandbox.sh(&format!("git -C '{tree}' status --short | xargs")),
            "M a ?? first\n"
        );
    }
    sandbox.run(&[&["resume", "one"], APPROVE].concat()).code(0);
    assert_eq!(
        sandbox.sh("git show flow/one:a flow/one:last"),
        "mine\nold\nlinked\n"
    );

    let redo = [&["resume", "one", "--from", "first"], APPROVE].concat();
    sandbox.run(&redo).code(0);
    assert_eq!(sandbox.sh("git show flow/one:first"), "2\n");
    assert_eq!(
        sandbox.sh("ls ../home/.local/state/flow/trees/*/*/.owner 2>&- || true"),
        ""
    );
    assert!(!sandbox.exists("../project"));
}

#[test]
fn a_run_in_the_checkout_resumes_in_the_renamed_project_but_not_in_a_copy() {
    let mut sandbox = project();
    sandbox.run(&["run", "job"]).code(3);
    let in_copy = sandbox.sh("cp -pR . ../copy; cd ../copy; ! flow resume 2>&1");
    assert!(in_copy.contains("is a copy of one in"), "{in_copy}");
    sandbox.rename_project("renamed");
    sandbox.run(&[&["resume"], APPROVE].concat()).code(0);
    assert_eq!(sandbox.read("last"), "old\nlinked\n");
}

#[test]
fn a_live_run_stops_when_its_project_moves_and_goes_on_at_the_new_place() {
    let mut sandbox = Sandbox::new()
        .job(
            "steps.wait = { run = 'touch $SANDBOX/started; await go; echo late' }
            steps.write = { needs = 'wait', run = 'echo new > a', edit = 'a' }",
        )
        .git();
    let mut flow = sandbox.spawn(&["run", "job", "one", "--branch"]);
    flow.wait_until("it has started", || sandbox.exists("../started"));
    sandbox.rename_project("renamed");
    sandbox.write("../go", "");
    let stopped = flow.wait().says("if you have moved the project");
    assert!(!stopped.status.success());
    assert!(!sandbox.exists("../project"));
    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.sh("git show flow/one:a"), "new\n");
}
