//! The last word on `checks` is the landed tree's, and a check that failed before the run is told apart.

use crate::files::writer;
use crate::support::Sandbox;
use indoc::indoc;

const WHERE: &str = r#"[ "$PWD" = $SANDBOX/project ] && echo checkout >> $SANDBOX/log || echo worktree >> $SANDBOX/log"#;

fn checked_by(sandbox: Sandbox, check: &str) -> Sandbox {
    sandbox
        .config("project.checks = 'sh check.sh'")
        .file("check.sh", format!("{WHERE}\n{check}\n"))
}

/// Each passes by itself, and together they fail.
fn two_writers(more: &str) -> Sandbox {
    let steps = indoc! {r#"
        [steps.work]
        role = "worker"
        prompt = "Go"
        for_each = [{ id = "a", edit = "a" }, { id = "b", edit = "b" }]
        accept = { checks = true }
    "#};
    let agent = "name=$(echo $FLOW_STEP | cut -c6); touch $name $SANDBOX/$name; await a; await b";
    Sandbox::new().agent(agent).job(&format!("{steps}{more}"))
}

#[test]
fn work_that_only_fails_together_fails_the_run_stays_and_is_checked_again() {
    let sandbox = checked_by(two_writers(""), "! ls a b").git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("last check: not met: `sh check.sh` passes")
        .stdout_has("other steps have changed");
    assert_eq!(
        sandbox.steps(),
        "work:done work[a]:done work[b]:done last check:failed"
    );
    sandbox.run(&["resume"]).code(1);
    sandbox.sh("echo true > check.sh");
    sandbox
        .run(&["resume"])
        .code(0)
        .stdout_has("last check, passed: `sh check.sh` passes");
    assert_eq!(sandbox.steps(), "work:done work[a]:done work[b]:done");
    sandbox
        .run(&["undo"])
        .code(0)
        .stdout_is("removed  a\nremoved  b\n");
}

#[test]
fn it_runs_once_and_before_a_later_command_or_gate() {
    let later = "[steps.after]\nneeds = 'work'\nrun = 'echo command >> $SANDBOX/log'";
    let sandbox = checked_by(two_writers(later), "").git();
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(
        sandbox.read("../log"),
        "worktree\nworktree\ncheckout\ncommand\n"
    );

    let sandbox = checked_by(
        two_writers("[steps.ship]\nneeds = 'work'\ngate = 'Ship it?'"),
        "! ls a b",
    )
    .git();
    sandbox.run(&["run", "job"]).code(1).never_says("Ship it?");
    sandbox
        .run(&["resume", "--answer", "last check=skip"])
        .code(3)
        .says("Ship it?");
}

#[test]
fn it_is_not_needed_where_the_checks_have_seen_the_tree_or_the_last_work_had_none() {
    for (keys, log) in [
        ("accept = { checks = true }", "checkout\n"),
        (
            "edit = 'a'\naccept = { checks = true }\n[steps.verify]\nneeds = 'work'\naccept = { checks = true }",
            "worktree\ncheckout\n",
        ),
        (
            "edit = 'a'\naccept = { checks = true }\n[steps.more]\nneeds = 'work'\nrole = 'worker'\nprompt = 'Go'",
            "worktree\n",
        ),
    ] {
        let sandbox = checked_by(writer(keys, "echo $FLOW_STEP > a"), "").git();
        sandbox.run(&["run", "job"]).code(0);
        assert_eq!(sandbox.read("../log"), log, "{keys}");
    }
}

#[test]
fn it_has_the_steps_env_and_names_what_only_the_checkout_has() {
    let sandbox = writer(
        "edit = 'a'\nenv.FILE = '.env'\naccept = { checks = true }",
        "touch a",
    );
    let sandbox = checked_by(sandbox, "test -n \"$FILE\" && test ! -e $FILE")
        .file(".gitignore", ".env")
        .git();
    sandbox.run(&["run", "job"]).code(0);
    sandbox.sh("rm a; touch .env");
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("only the checkout has the ignored .env");
}

#[test]
fn a_reader_that_breaks_the_checks_fails_the_run() {
    let keys = "accept = { checks = true }\n[steps.review]\nneeds = 'work'\nrole = 'reader'\nprompt = 'Look'";
    let sandbox = checked_by(writer(keys, "touch $FLOW_STEP"), "test ! -e review").git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("a reader, or you meanwhile, changed review");
}

#[test]
fn work_inside_a_playbook_step_is_checked_where_it_lands() {
    let sandbox = Sandbox::new()
        .agent("touch a")
        .playbook("inner", "roles.worker.tools = ['edit']\nsteps.work = { role = 'worker', prompt = 'Go', accept = { checks = true } }")
        .job("steps.outer = { playbook = 'inner', edit = 'a' }");
    let sandbox = checked_by(sandbox, "").git();
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read("../log"), "worktree\ncheckout\n");
}

#[test]
fn a_miss_is_a_warning_once_the_user_has_changed_files() {
    let sandbox = writer(
        "edit = 'a'\naccept = { checks = true }",
        "touch a $SANDBOX/working; await typed",
    );
    let sandbox = checked_by(sandbox, "test ! -e draft").git();
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it is at work", || sandbox.exists("../working"));
    sandbox.sh("touch draft ../typed");
    flow.wait()
        .code(0)
        .stderr_has("with your own edits in the tree")
        .stdout_has("last check, failed")
        .stdout_has("you have changed draft");
}

#[test]
fn a_check_that_failed_before_is_still_a_miss_and_the_work_may_be_kept() {
    for edit in ["edit = 'a'", ""] {
        let sandbox = writer(
            &format!("{edit}\nrework = 1\naccept = {{ checks = true }}"),
            "touch a",
        )
        .config("project.checks = ['echo >> $SANDBOX/runs; false', 'true']")
        .git();
        sandbox
            .run(&["run", "job"])
            .code(1)
            .stdout_has("it fails without the run's changes too")
            .stdout_has("--answer work=keep");
        assert_eq!(
            sandbox.read("../runs"),
            "\n\n\n",
            "twice with the work, and once without"
        );
        sandbox
            .run(&["resume", "--answer", "work=keep"])
            .code(0)
            .stdout_has("work, failed: `echo >>");
        assert!(sandbox.exists("a"));
        assert_eq!(sandbox.steps(), "work:done×2");
    }
}

#[test]
fn work_that_breaks_a_check_or_misses_anything_else_cannot_be_kept() {
    for (checks, more) in [
        ("['false', 'test ! -e a']", ""),
        ("'false'", "{ file = 'b' }"),
        ("'false'", "{ judge = 'It is good' }"),
    ] {
        let agent = r#"if [ -n "$FLOW_JUDGE" ]; then echo '{"pass": false}'; else touch a; fi"#;
        let sandbox = writer(
            &format!("edit = 'a'\nrework = 0\naccept = [{{ checks = true }}, {more}]"),
            agent,
        )
        .config(&format!("project.checks = {checks}"))
        .git();
        let outcome = sandbox.run(&["run", "job"]).code(1).never_says("=keep");
        assert_eq!(
            outcome
                .stdout
                .contains("though it passes without the run's changes"),
            more.is_empty()
        );
        sandbox.run(&["answer", "work=keep"]).code(2);
    }
}

#[test]
fn a_check_is_tried_without_the_changes_after_the_check_that_builds_for_it() {
    let sandbox = writer(
        "rework = 0\naccept = { checks = true }",
        "echo bad > source",
    )
    .config("project.checks = ['cp source built', 'grep good built']")
    .file(".gitignore", "built")
    .file("source", "good")
    .file("built", "good")
    .git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("though it passes without the run's changes")
        .never_says("=keep");
}

#[test]
fn a_lone_member_of_a_team_lands_nothing_that_breaks_the_checks() {
    let agent = indoc! {r#"
        case $FLOW_STEP in
          split) echo '{"strategy": "parallel", "design": "", "tasks": [{"id": "a", "goal": "Go", "edit": ["a"], "accept": ["Done"]}]}' ;;
          *) touch a ;;
        esac
    "#};
    let sandbox = checked_by(Sandbox::new().agent(agent), "test ! -e a").git();
    sandbox
        .run(&["run", "team", "Go", "--answer", "approval=approve"])
        .code(1)
        .stdout_has("work[a]: not met: `sh check.sh` passes");
    assert!(!sandbox.exists("a"));
}

#[test]
fn work_that_only_patches_a_dependency_does_not_pass() {
    let sandbox = writer(
        "edit = 'a'\naccept = { checks = true }",
        "echo good > node_modules/a",
    );
    let sandbox = checked_by(sandbox, "grep good node_modules/a")
        .file(".gitignore", "node_modules")
        .git();
    sandbox.write("node_modules/a", "bad");
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("last check: not met");
}

#[test]
fn a_check_that_failed_in_place_is_tried_again_with_the_users_env_file() {
    let sandbox = checked_by(
        writer("rework = 0\naccept = { checks = true }", "touch a"),
        "test -e .env && test ! -e a",
    );
    let sandbox = sandbox.file(".gitignore", ".env").file(".env", "").git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("though it passes without the run's changes");
}

#[test]
fn what_the_last_check_does_to_the_runs_files_is_undone_with_them() {
    let sandbox = checked_by(
        writer("edit = 'a'\naccept = { checks = true }", "touch a"),
        "echo stamp >> a",
    )
    .git();
    sandbox.run(&["run", "job"]).code(0);
    sandbox.run(&["undo"]).code(0).stdout_is("removed  a\n");
}

#[test]
fn work_that_was_merged_with_the_users_edit_is_checked_as_merged() {
    let sandbox = writer(
        "edit = 'text'\naccept = { checks = true }",
        "echo agent >> text; touch $SANDBOX/working; await typed",
    );
    let sandbox = checked_by(sandbox, "xargs < text >> $SANDBOX/log")
        .file("text", "1\n2\n3\n4\n")
        .git();
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it is at work", || sandbox.exists("../working"));
    sandbox.write("text", "user\n1\n2\n3\n4\n");
    sandbox.write("../typed", "");
    flow.wait().code(0);
    assert_eq!(
        sandbox.read("../log"),
        "worktree\n1 2 3 4 agent\ncheckout\nuser 1 2 3 4 agent\n"
    );
}
