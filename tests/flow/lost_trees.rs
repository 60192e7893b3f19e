//! Worktrees and runs' trees that are deleted while a run needs them.

use crate::support::{Background, Sandbox};

/// Deletes every copy of the project that flow has made.
const DELETE_ALL: &str = "rm -rf ../home/.cache/flow ../home/.local/state/flow/trees";

/// Writes a file named after its task by its full path, as real agents do. On its first call for a
/// task it waits for the test, and then makes whatever folders are missing.
const AGENT: &str = r#"
    task=$(cat "$FLOW_RUN_DIR/task.txt"); here=$PWD
    if [ ! -e "$SANDBOX/$task.started" ]; then
        echo "$here" > "$SANDBOX/$task.started"; await "$task.go"
    fi
    mkdir -p "$here"; echo "$task" > "$here/$task"; echo Done"#;

/// The step `first` has accepted work before `work` begins.
fn project(work: &str) -> Sandbox {
    Sandbox::new()
        .agent(AGENT)
        .playbook(
            "inner",
            "steps.before = { run = 'echo inner > inner', edit = 'inner' }
            steps.write = { needs = 'before', role = 'worker', prompt = 'Go', rework = 0 }
            roles.worker.tools = ['read', 'edit']",
        )
        .job(&format!(
            "steps.first = {{ run = 'echo first > first', edit = 'first' }}
            steps.work = {{ needs = 'first', {work} }}"
        ))
        .file("a", "old\n")
        .file("b", "old\n")
        .git()
}

const IN_PLACE: &str = "role = 'worker', prompt = 'Go', rework = 0";
const IN_WORKTREE: &str = "role = 'worker', prompt = 'Go', rework = 0, edit = '**'";
const IN_INNER_PLAYBOOK: &str = "playbook = 'inner', edit = '**'";

fn start(sandbox: &Sandbox, task: &str, flags: &[&str]) -> Background {
    let mut flow = sandbox.spawn(&[&["run", "job", task], flags].concat());
    flow.wait_until("the agent works", || {
        let started = std::fs::read(sandbox.path(format!("../{task}.started")));
        started.is_ok_and(|path| path.ends_with(b"\n"))
    });
    flow
}

fn finish(sandbox: &Sandbox, task: &str, flow: Background) {
    sandbox.write(format!("../{task}.go"), "");
    flow.wait().code(0);
}

fn delivered(sandbox: &Sandbox, task: &str) -> String {
    sandbox.sh(&format!("git diff --name-status main flow/{task} | xargs"))
}

#[test]
fn two_runs_never_share_a_tree_after_the_first_has_lost_its_own() {
    for (work, inner) in [
        (IN_PLACE, ""),
        (IN_WORKTREE, ""),
        (IN_INNER_PLAYBOOK, "A inner "),
    ] {
        let sandbox = project(work);
        let one = start(&sandbox, "one", &["--branch"]);
        sandbox.sh(DELETE_ALL);
        let two = start(&sandbox, "two", &["--branch"]);
        assert_ne!(
            sandbox.read("../one.started"),
            sandbox.read("../two.started")
        );
        finish(&sandbox, "one", one);
        finish(&sandbox, "two", two);
        for task in ["one", "two"] {
            let expected = format!("A first {inner}A {task}\n");
            assert_eq!(delivered(&sandbox, task), expected, "{work}");
        }
    }
}

#[test]
fn the_files_of_a_deleted_worktree_never_land_as_deletions() {
    for delete in [DELETE_ALL, "rm -rf \"$(cat ../one.started)\""] {
        for (work, inner) in [(IN_WORKTREE, ""), (IN_INNER_PLAYBOOK, "?? inner ")] {
            let sandbox = project(work);
            let flow = start(&sandbox, "one", &[]);
            sandbox.sh(delete);
            sandbox.write("../one.go", "");
            flow.wait().code(0).says("was deleted");
            assert_eq!(
                sandbox.sh("git status --short | xargs"),
                format!("?? first {inner}?? one\n"),
                "{delete}, {work}"
            );
        }
    }
}

#[test]
fn a_worktree_that_is_deleted_during_its_checks_keeps_its_work_and_is_not_blamed() {
    let check = "[ -e $SANDBOX/checking ] || { touch $SANDBOX/checking; await deleted; }; cat a";
    let sandbox = project(&format!("{IN_WORKTREE}, accept.run = '{check}'")).file("../one.go", "");
    let mut flow = sandbox.spawn(&["run", "job", "one"]);
    flow.wait_until("the check runs", || sandbox.exists("../checking"));
    sandbox.sh(&format!("{DELETE_ALL}; touch ../deleted"));
    flow.wait().code(0);
    assert_eq!(sandbox.read("one"), "one\n");
    assert_eq!(sandbox.steps(), "first:done work:done");
}

#[test]
fn a_worktree_that_is_deleted_after_a_crash_costs_no_rework() {
    let sandbox = project(IN_WORKTREE);
    start(&sandbox, "one", &[]).kill();
    sandbox.sh(DELETE_ALL);
    sandbox.run(&["resume"]).code(0);
    assert_eq!(sandbox.read("one"), "one\n");
}

#[test]
fn what_the_user_has_changed_in_a_runs_tree_outlives_the_cache() {
    let sandbox = project("gate = 'Go on?'");
    sandbox.run(&["run", "job", "one", "--branch"]).code(3);
    let status = sandbox.status();
    let tree = status["branch"]["repos"][0]["tree"].as_str().unwrap();
    sandbox.sh(&format!("echo mine > '{tree}/a'; rm -rf ../home/.cache"));
    sandbox.run(&["resume", "--answer", "work=approve"]).code(0);
    assert_eq!(delivered(&sandbox, "one"), "M a A first\n");
}

#[test]
fn a_tree_that_was_restored_from_a_backup_is_still_the_runs() {
    let sandbox = project("gate = 'Go on?'");
    sandbox.run(&["run", "job", "one", "--branch"]).code(3);
    sandbox.sh(
        "cd ../home/.local/state; echo mine > $(echo flow/trees/*/*/project)/a
        cp -pR flow backup; rm -rf flow; mv backup flow",
    );
    sandbox.run(&["resume", "--answer", "work=approve"]).code(0);
    assert_eq!(delivered(&sandbox, "one"), "M a A first\n");
}

#[test]
fn undo_keeps_what_the_user_has_changed_in_a_runs_tree() {
    for (is_committed, restore) in [
        (false, "git apply .flow/runs/*/undone.tree.patch"),
        (true, "git am .flow/runs/*/undone.commits.patch"),
    ] {
        let sandbox = project("gate = 'Go on?'");
        sandbox.run(&["run", "job", "one", "--branch"]).code(3);
        sandbox.sh("echo mine > $(echo ../home/.local/state/flow/trees/*/*/project)/a");
        if is_committed {
            sandbox.run(&["resume", "--answer", "work=approve"]).code(0);
        }
        let undone = sandbox.run(&["undo"]).code(0);
        assert_eq!(undone.stderr.contains("undone.tree.patch"), !is_committed);
        sandbox.sh(restore);
        assert_eq!(sandbox.read("a"), "mine\n");
    }
}
