//! flow clears the locks that its own dead git has left, and no others.

use super::{branches, log, project, project_with_clone, tree};
use crate::support::{RepoKind, Sandbox, descendants, is_alive, wait_until};

const RUN: [&str; 4] = ["run", "job", "Work", "--branch"];

/// The file of a git folder that locks the ref `name`. With reftable, one file locks them all.
fn lock_of(name: &str) -> String {
    match RepoKind::Reftable.is_chosen() {
        true => ".git/reftable/tables.list.lock".into(),
        false => format!(".git/{name}.lock"),
    }
}

fn branch_lock() -> String {
    lock_of("refs/heads/flow/work")
}

/// Puts a script before git. While `../armed` exists, a git whose arguments match `pattern` takes
/// the `locks`, and waits to be killed.
fn with_stalling_git(sandbox: Sandbox, pattern: &str, locks: &str) -> Sandbox {
    let git = which::which("git").unwrap();
    let script = format!(
        r#"case "$*" in {pattern}) if [ -e $SANDBOX/armed ]; then
            rm $SANDBOX/armed
            for lock in {locks}; do mkdir -p $(dirname $lock); : > $lock; done
            touch $SANDBOX/stalled
            exec sleep 600
        fi esac
        exec {} "$@""#,
        git.display()
    );
    sandbox.script("../bin/git", &script)
}

fn kill_when_stalled(sandbox: &Sandbox, args: &[&str]) {
    let mut flow = sandbox.spawn(args);
    flow.wait_until("git stalls", || sandbox.exists("../stalled"));
    // The supervisors work outside the sandbox's folder, and each stamps the run's end as it exits.
    let started = descendants(flow.pid());
    flow.kill();
    wait_until("no process is left", || {
        sandbox.processes().is_empty() && !started.iter().copied().any(is_alive)
    });
}

fn locks(sandbox: &Sandbox) -> String {
    sandbox.sh("find .git -name '*.lock' -o -name '*.new' | sort | xargs")
}

#[test]
fn a_kill_while_git_writes_the_trees_index_is_resumed() {
    let lock = "${GIT_INDEX_FILE:-$GIT_DIR/index}.lock";
    // These fill the tree's index, stage the work, and look at the commit that git has made.
    for pattern in [
        "*read-tree*",
        "*update-index\\ --add*",
        "*diff-tree\\ -r\\ --name*",
    ] {
        let sandbox =
            with_stalling_git(project("echo new > a", ""), pattern, lock).file("../armed", "");
        kill_when_stalled(&sandbox, &RUN);
        sandbox.run(&["resume"]).code(0);
        assert_eq!(log(&sandbox, "flow/work"), "Work M a\n", "{pattern}");
    }
}

#[test]
fn a_lock_that_the_user_holds_in_the_tree_stays_and_hinders_nothing() {
    let gate = "[steps.ship]\ngate = 'Ship?'\nneeds = 'work'";
    let sandbox = project("echo new > a", gate);
    sandbox.run(&RUN).code(3);
    let lock = format!("{}/.git/index.lock", tree(&sandbox));
    sandbox.write(&lock, "");
    sandbox.run(&["resume", "--answer", "ship=approve"]).code(0);
    assert!(sandbox.exists(lock));
}

#[test]
fn a_kill_while_git_holds_a_ref_of_the_users_leaves_only_the_users_own_locks() {
    let held = [
        ("*update-ref*", "refs/heads/flow/work"),
        ("*commit\\ --quiet*", "refs/heads/flow/work"),
        ("*commit\\ --quiet*", "packed-refs"),
        ("*\\ push\\ --no*", "refs/remotes/origin/flow/work"),
    ];
    let users = match RepoKind::Reftable.is_chosen() {
        true => ".git/config.worktree.lock",
        false => ".git/refs/heads/mine.lock",
    };
    for (pattern, name) in held {
        let both = format!(
            "$SANDBOX/project/{} $SANDBOX/project/{users}",
            lock_of(name)
        );
        let sandbox = with_stalling_git(project("echo new > a", "").forge(""), pattern, &both)
            .file("../armed", "");
        kill_when_stalled(&sandbox, &["run", "job", "Work", "--pr"]);
        sandbox.run(&["resume"]).code(0);
        assert_eq!(log(&sandbox, "origin/flow/work"), "Work M a\n", "{pattern}");
        assert_eq!(locks(&sandbox).trim(), users, "{pattern}");
    }
}

#[test]
fn a_kill_during_undo_is_finished_by_the_next() {
    let held = format!(
        "{} .git/packed-refs.lock .git/packed-refs.new",
        branch_lock()
    );
    let sandbox = with_stalling_git(project("echo new > a", ""), "*update-ref\\ -d*", &held);
    sandbox.run(&RUN).code(0);
    sandbox.write("../armed", "");
    kill_when_stalled(&sandbox, &["undo"]);
    sandbox.run(&["undo"]).code(0);
    assert_eq!(branches(&sandbox) + &locks(&sandbox), "main\n\n");
}

#[test]
fn a_git_that_is_killed_alone_leaves_no_lock() {
    let hook = "[ $1 != prepared ] || ! mkdir $SANDBOX/once || kill -9 $PPID";
    let sandbox = project("echo new > a", "").script(".git/hooks/reference-transaction", hook);
    sandbox.run(&RUN).code(1).says("killed by signal 9");
    assert_eq!(locks(&sandbox), "\n");
    sandbox.run(&["resume"]).code(0);
    assert_eq!(log(&sandbox, "flow/work"), "Work M a\n");
}

#[test]
fn a_lock_that_was_taken_after_the_kill_stays() {
    let sandbox = with_stalling_git(project("echo new > a", ""), "*commit\\ --quiet*", "")
        .file("../armed", "");
    kill_when_stalled(&sandbox, &RUN);
    // The clock of files may lag behind the one that has stamped the run's end.
    sandbox.write(branch_lock(), "");
    let lock = std::fs::File::open(sandbox.path(branch_lock())).unwrap();
    lock.set_modified(std::time::SystemTime::now()).unwrap();
    sandbox.run(&["resume"]).code(1).says("cannot lock ref");
    sandbox.sh(&format!("rm {}", branch_lock()));
    sandbox.run(&["resume"]).code(0);
}

#[test]
fn a_lock_that_a_live_git_of_the_users_holds_stays() {
    let sandbox = with_stalling_git(project("echo new > a", ""), "*commit\\ --quiet*", "")
        .file("../armed", "");
    let mut flow = sandbox.spawn(&RUN);
    flow.wait_until("git stalls", || sandbox.exists("../stalled"));
    let holding = "{ printf 'start\\nupdate refs/heads/flow/work HEAD\\nprepare\\n'; await go; } | git update-ref --stdin";
    let mut user = sandbox.start(sandbox.command("sh").args(["-c", holding]), b"");
    user.wait_until("the user's git has the lock", || {
        sandbox.exists(branch_lock())
    });
    flow.kill();
    sandbox.run(&["resume"]).code(1);
    assert!(sandbox.exists(branch_lock()));
    sandbox.write("../go", "");
    user.wait();
    sandbox.run(&["resume"]).code(0);
}

#[test]
fn a_kill_while_a_clone_is_fetched_does_not_spoil_the_clone() {
    let held = ["refs/remotes/origin/main", "HEAD"].map(lock_of).join(" ");
    let sandbox = with_stalling_git(project_with_clone(), "*fetch\\ --progress*", &held);
    sandbox.run(&["run", "job", "One", "--branch"]).code(0);
    sandbox.sh("cd ../seed; echo second >> notes; git commit -qam Second; git push -q ../api.git main; touch ../armed");
    kill_when_stalled(&sandbox, &["run", "job", "Two", "--branch"]);
    sandbox.run(&["run", "job", "Three", "--pr"]).code(0);
    let notes = sandbox.sh("git -C ../api.git show flow/three:notes");
    assert_eq!(notes, "first\nsecond\nmore\n");
}
