//! Where a crash, the user and git meet, no work is lost.

use crate::crashes::cut_after;
use crate::files::writer;
use crate::support::{Sandbox, Signal, is_alive, wait_until};

/// Kills flow once its agent has run `work`, and returns when files get a later time than that.
fn crash(sandbox: Sandbox, work: &str) -> Sandbox {
    let sandbox = sandbox.agent(&format!(
        "[ $FLOW_ATTEMPT = 2 ] && exit; {work}; touch $SANDBOX/wrote; await never"
    ));
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it has written", || sandbox.exists("../wrote"));
    let descendants = flow.descendants();
    flow.signal(Signal::KILL);
    flow.wait();
    wait_until("nothing is left", || {
        !descendants.iter().any(|&pid| is_alive(pid))
    });
    wait_until("time has passed", || {
        !sandbox
            .sh("touch ../now; find ../now -newer .flow/runs/*/lock")
            .is_empty()
    });
    sandbox
}

#[test]
fn a_file_that_a_crashed_agent_deleted_comes_back_whatever_has_happened_in_its_folder() {
    let sandbox = crash(
        writer("", "").git().file("notes/draft", "mine"),
        "rm notes/draft",
    );
    sandbox.sh("touch notes/other; rm notes/other");
    sandbox
        .run(&["undo"])
        .code(0)
        .stdout_is("restored notes/draft\n");
    assert_eq!(sandbox.read("notes/draft"), "mine");
}

#[test]
fn the_users_version_from_before_a_crash_is_kept_if_both_have_written_since() {
    let sandbox = crash(
        writer("", "").git().file("draft", "first\n"),
        "echo agent > draft",
    );
    sandbox.write("draft", "second\n");
    sandbox
        .run(&["resume"])
        .code(0)
        .stdout_has("patches/work.1.later.patch");
    assert!(
        sandbox
            .read(sandbox.run_dir().join("patches/work.1.later.patch"))
            .contains("-first\n+second\n")
    );
    sandbox
        .run(&["clean"])
        .code(0)
        .stdout_is("Removed 0 runs\n");
}

#[test]
fn an_ignored_file_that_moves_with_its_folder_survives_undo_and_stays_secret() {
    let sandbox = writer("", "mv a c")
        .file(".gitignore", "/a/.env")
        .file("a/code", "")
        .file("a/.env", "secret")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    assert!(
        !sandbox
            .read(sandbox.run_dir().join("run.diff"))
            .contains("secret")
    );
    sandbox.run(&["undo"]).code(0);
    assert_eq!(sandbox.sh("cat a/code c/.env"), "secret");
}

#[test]
fn git_clean_in_a_step_leaves_the_run_and_its_hold_on_the_tree() {
    let steps = "steps.clean.run = 'git clean -xdf'\nsteps.work = { needs = 'clean', role = 'worker', prompt = 'Go' }";
    let sandbox = Sandbox::new()
        .agent("touch a $SANDBOX/working; await go")
        .job(steps)
        .git();
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it is at work", || sandbox.exists("../working"));
    assert_eq!(
        sandbox.sh("git status --porcelain; git clean -xdfq"),
        "?? a\n"
    );
    sandbox
        .run(&["run", "job", "another"])
        .code(2)
        .stderr_has("is changing");
    sandbox.write("../go", "");
    flow.wait().code(0);
    assert_eq!(sandbox.steps(), "clean:done work:done");

    // An ended run is ignored files like any others.
    assert_eq!(
        sandbox.sh("git status --porcelain; git clean -xdfq; ls .flow"),
        "playbooks\n"
    );
}

#[test]
fn a_run_goes_on_after_git_has_dropped_its_objects_and_undo_says_what_it_cannot_restore() {
    let sandbox = crash(
        writer("", "").file("a", "old\n").file("b", "").git(),
        "echo agent | tee a new",
    );
    sandbox.sh("git rm -q --cached a; git commit -q --amend -m Other; git reflog expire --expire=now --all; git gc -q --prune=now");
    sandbox.run(&["resume"]).code(0);
    sandbox
        .run(&["undo"])
        .code(1)
        .stdout_is("removed  new\n")
        .stderr_has("a could not be restored");
    assert_eq!(sandbox.read("a"), "agent\n");
}

#[test]
fn undo_in_a_copy_changes_only_the_copy() {
    let sandbox = writer("edit = '**'", "echo new | tee a b")
        .file("a", "old\n")
        .file("b", "old\n")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    cut_after(&sandbox, "landing");
    sandbox.sh("echo old > b; cp -a . ../copy; cd ../copy; flow undo");
    assert_eq!(
        sandbox.sh("cat a b ../copy/a ../copy/b"),
        "new\nold\nold\nold\n"
    );
}

#[test]
fn clean_asks_before_it_drops_the_way_to_undo_a_crashed_writer() {
    let sandbox = crash(
        writer("", "").git().file("draft", "mine"),
        "echo agent > draft",
    );
    sandbox
        .run(&["clean"])
        .code(0)
        .stdout_is("Removed 0 runs\n")
        .stderr_has("its changes are in the tree");
    sandbox.run(&["undo"]).code(0);
    assert_eq!(sandbox.read("draft"), "mine");
}

#[test]
fn undo_needs_no_configuration() {
    let sandbox = writer("edit = '.flow/config.toml'", "echo '[' > .flow/config.toml")
        .config("")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    sandbox
        .run(&["undo"])
        .code(0)
        .stdout_is("restored .flow/config.toml\n");
}

#[test]
fn undo_gives_back_permissions_empty_folders_and_bytes_that_a_filter_hides() {
    for edit in ["edit = '**'", ""] {
        let sandbox = writer(
            edit,
            "rm secret; mkdir -p empty; touch empty/new; echo other > coded",
        );
        sandbox.sh(
            "git config --global filter.rot.clean 'tr a-y b-z'; git config --global filter.rot.smudge 'tr b-z a-y'",
        );
        let sandbox = sandbox
            .file(".gitattributes", "coded filter=rot")
            .file("coded", "plain\n")
            .file("secret", "key");
        sandbox.sh("chmod 600 secret; mkdir empty; touch -t 202001010000 coded secret");
        let sandbox = sandbox.git();
        let before = sandbox.tree();
        sandbox.run(&["run", "job"]).code(0);
        sandbox.run(&["undo"]).code(0);
        assert_eq!(sandbox.tree(), before, "{edit}");
    }
}

#[test]
fn a_mode_and_a_change_of_case_land_whatever_git_is_told_to_overlook() {
    let sandbox = writer("edit = '**'", "chmod +x tool; mv readme README")
        .file("tool", "")
        .file("readme", "")
        .git();
    sandbox.sh("git config core.fileMode false; git config core.ignoreCase true");
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.sh("test -x tool; ls"), "README\ntool\n");
}

#[test]
fn a_folder_that_cannot_be_read_is_not_taken_for_deleted() {
    let sandbox = writer("edit = '**'", "chmod 0 lib")
        .file("lib/a", "")
        .git()
        .unprivileged();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("lib/a: Permission denied");
    assert!(sandbox.exists("lib/a"));
    sandbox.run(&["clean", "--yes"]).code(0);
    assert_eq!(sandbox.sh("ls ../home/.cache/flow/worktrees"), "");
}

#[test]
fn a_file_that_cannot_be_read_matches_nothing() {
    let sandbox = Sandbox::new().job(
        "steps.a = { run = 'echo x > a; chmod 0 a', accept = { file = 'a', contains = '^$' } }",
    );
    sandbox
        .unprivileged()
        .run(&["run", "job"])
        .code(1)
        .stdout_has("Permission denied");
}

#[test]
fn clean_removes_a_worktree_whose_run_is_gone() {
    let sandbox = crash(
        writer("edit = '**'", "").git(),
        "mkdir -p locked/in; chmod a-w locked",
    )
    .unprivileged();
    sandbox.sh("rm -rf .flow/runs");
    sandbox
        .run(&["clean"])
        .code(0)
        .stdout_is("Removed 0 runs and 1 worktree\n");
}

fn with_reader(tools: &str, beside: &str) -> Sandbox {
    let steps = format!(
        "roles.looker.tools = {tools}\nsteps.look = {{ role = 'looker', prompt = 'Look' }}\n{beside}"
    );
    Sandbox::new()
        .agent("echo changed | tee a b; touch $SANDBOX/looked")
        .job(&steps)
        .file("a", "old\n")
        .git()
}

#[test]
fn undo_takes_back_what_a_reader_with_a_shell_has_changed() {
    let sandbox = with_reader("['read', 'shell']", "");
    sandbox
        .run(&["run", "job"])
        .code(0)
        .says("though it is no writer");
    sandbox.write("b", "the user's\n");
    sandbox.run(&["undo"]).code(0).stdout_is("restored a\n");
    assert_eq!(sandbox.sh("cat a b"), "old\nthe user's\n");
    assert!(
        sandbox
            .read(sandbox.run_dir().join("patches/undone.patch"))
            .contains("-old\n+changed\n")
    );
}

#[test]
fn undo_leaves_a_change_under_a_reader_that_may_be_anothers() {
    for sandbox in [
        with_reader("['read']", ""),
        with_reader("['shell']", "steps.beside.run = 'await looked'"),
    ] {
        sandbox.run(&["run", "job"]).code(0);
        sandbox.run(&["undo"]).code(0).stdout_is("");
    }
    let sandbox = with_reader("['shell']", "");
    sandbox.run(&["run", "job"]).code(0);
    assert!(
        sandbox
            .in_terminal(&["undo"])
            .expect("a, b changed while look")
            .press("no\n")
            .wait()
            .success()
    );
    assert_eq!(sandbox.read("a"), "changed\n");
}

#[test]
fn readers_succeed_beside_a_program_that_keeps_rewriting_a_file() {
    let sandbox = Sandbox::new()
        .agent("echo Read")
        .job("steps.look = { role = 'reader', prompt = 'Look', for_each = 'range(8) | list' }")
        .git();
    let rewrite =
        "while :; do seq 20000 > busy; seq 10 > saved.tmp; mv saved.tmp saved; rm busy; done";
    let _program = sandbox.start(sandbox.command("sh").args(["-c", rewrite]), b"");
    for run in ["one", "two", "three"] {
        sandbox.run(&["run", "job", run, "-j", "8"]).code(0);
    }
}
