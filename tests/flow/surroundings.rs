//! On a machine that is short of something, flow works, or names the place and the cure.

use crate::support::{Outcome, Sandbox};
use indoc::indoc;

/// A writer in a worktree, one in place, and a reader of their diff.
const WRITERS: &str = indoc! {"
    steps.apart = { role = 'worker', prompt = 'Go', edit = 'apart' }
    steps.here = { role = 'worker', prompt = 'Go', needs = 'apart' }
    steps.look = { role = 'reader', prompt = '{{ run.diff }}', needs = 'here' }
"};
const APPENDS: &str = "[ $FLOW_STEP = look ] || echo new >> $FLOW_STEP";

fn writers() -> Sandbox {
    Sandbox::new()
        .agent(APPENDS)
        .job(WRITERS)
        .file("apart", "old\n")
        .file("here", "old\n")
        .git()
}

#[track_caller]
fn runs_and_is_undone(sandbox: &Sandbox) {
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.sh("cat apart here"), "old\nnew\nold\nnew\n");
    assert_eq!(
        sandbox
            .run(&["diff"])
            .code(0)
            .stdout
            .matches("+new")
            .count(),
        2
    );
    sandbox.run(&["undo"]).code(0);
    assert_eq!(sandbox.sh("cat apart here"), "old\nold\n");
    sandbox.run(&["clean", "--yes"]).code(0);
}

fn in_shell(sandbox: &Sandbox, script: &str) -> Outcome {
    sandbox
        .start(sandbox.command("sh").args(["-c", script]), b"")
        .wait()
}

#[test]
fn an_unreadable_untracked_file_or_folder_is_left_alone() {
    let sandbox = writers()
        .file("secret", "mine")
        .file("closed/secret", "mine")
        .unprivileged();
    sandbox.sh("chmod 0 secret closed");
    runs_and_is_undone(&sandbox);
    assert_eq!(
        sandbox.sh("chmod 700 secret closed; cat secret closed/secret"),
        "minemine"
    );
}

#[test]
fn a_read_only_home_stops_only_worktrees_and_packs_and_the_cure_works() {
    let sandbox = writers()
        .file("../pack/playbooks/p.toml", "steps.a.run = 'true'")
        .unprivileged();
    sandbox.sh("cd ../pack; git init -q; git add .; git commit -qm Start; chmod -R a-w ../home");
    let cache = sandbox.path("../home/.cache").display().to_string();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .says(&cache)
        .says("set XDG_CACHE_HOME");
    sandbox
        .run(&["add", "../pack", "--yes"])
        .code(2)
        .says(&cache)
        .says("set XDG_CACHE_HOME");
    let sandbox = sandbox.playbook(
        "plain",
        "roles.w.tools = 'edit'\nsteps.here = { role = 'w', prompt = 'Go' }",
    );
    for command in [&["run", "plain"][..], &["undo"], &["clean", "--yes"]] {
        sandbox.run(command).code(0);
    }
    let elsewhere = sandbox.path("../cache").display().to_string();
    let sandbox = sandbox.env("XDG_CACHE_HOME", &elsewhere);
    runs_and_is_undone(&sandbox);
    sandbox.sh("chmod -R u+w ../home");
}

#[test]
fn only_a_rehearsal_needs_a_temporary_folder() {
    let sandbox = writers();
    sandbox.sh("rmdir ../tmp");
    runs_and_is_undone(&sandbox);
    let missing = sandbox.path("../tmp").display().to_string();
    sandbox
        .run(&["test", "feature"])
        .code(2)
        .stderr_has(&missing)
        .stderr_has("set TMPDIR");
}

fn rehearsing(command: &str) -> Sandbox {
    Sandbox::new()
        .job(&format!("steps.a.run = '{command}'"))
        .file(".flow/playbooks/rehearsals/job.toml", "")
}

#[test]
fn no_copy_stays_in_the_temporary_folder() {
    let sandbox = rehearsing("mkdir -p kept/in; chmod a-w kept; touch $SANDBOX/started; await go")
        .unprivileged();
    let sandbox = sandbox.file("../tmp/flow-rehearsal-notes/mine", "");
    let folders = || sandbox.sh("ls ../tmp").lines().count();
    let mut flow = sandbox.spawn(&["test", "job"]);
    flow.wait_until("it rehearses", || sandbox.exists("../started"));
    sandbox.run(&["clean"]).code(0);
    assert_eq!(folders(), 2);
    flow.kill();
    sandbox.run(&["clean"]).code(0);
    assert_eq!(folders(), 1);

    sandbox.write("../go", "");
    sandbox.run(&["test", "job"]).code(0);
    assert_eq!(sandbox.sh("ls ../tmp"), "flow-rehearsal-notes\n");
}

#[test]
fn a_low_limit_on_open_files_is_raised_or_named() {
    let step = |number| format!("steps.s{number}.run = 'touch $SANDBOX/{number}; await 19'\n");
    let steps: String = (0..20).map(step).collect();
    let sandbox = writers().playbook("wide", &steps);
    in_shell(&sandbox, "ulimit -Sn 16; flow run wide -j 20").code(0);
    in_shell(&sandbox, "ulimit -n 16; flow run job")
        .code(2)
        .stderr_has("needs 40 open files, and `ulimit -n` allows 16");
    in_shell(&sandbox, "ulimit -n 40; flow run job").code(0);
    in_shell(&sandbox, "ulimit -n 64; flow run wide -j 20")
        .code(1)
        .says("with `-j`")
        .never_says("Too many open");
}

#[test]
fn a_git_that_is_too_old_is_named() {
    // It is all that git 2.24 says before flow gives up.
    let old = "case \"$*\" in *--version) echo git version 2.24.1;; *) printf '%s\\n' --show-object-format .git .git;; esac";
    let sandbox = writers().script("../bin/git", old);
    for command in [&["doctor"][..], &["run", "job"]] {
        let outcome = sandbox
            .run(command)
            .says("git 2.24.1 is too old; install 2.25 or later");
        assert!(!outcome.status.success());
    }
}

#[test]
fn under_a_git_hook_only_steps_in_the_checkout_see_the_users_index() {
    let stages = "echo new > new; git add --all";
    let job = indoc! {"
        steps.own.run = 'git diff --cached --name-only > $SANDBOX/staged'
        steps.apart = { role = 'worker', prompt = 'Go', edit = 'new', rework = 0, on_failure = 'continue' }
        steps.other = { repo = 'other', run = 'echo new > new; git add --all' }
    "};
    let sandbox = rehearsing(stages).playbook(
        "hooked",
        &format!("roles.worker.tools = ['edit', 'shell']\n{job}"),
    );
    let sandbox = sandbox
        .agent(stages)
        .config("repos.other.path = '../other'")
        .file("mine", "old")
        .git();
    let sandbox = sandbox.script(".git/hooks/pre-commit", "flow run hooked && flow test job");
    // With `--all`, git names the index by its whole path.
    sandbox.sh("git init -q ../other; echo new > mine; git commit --quiet --all --message Mine");
    assert_eq!(
        sandbox.sh("git show --name-only --format=; git status --porcelain"),
        "mine\n"
    );
    assert_eq!(sandbox.read("../staged"), "mine\n");
    assert_eq!(sandbox.sh("git -C ../other ls-files"), "new\n");
    assert!(sandbox.exists("../apart.1.brief"));
}
