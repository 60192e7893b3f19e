//! The last word on `checks` is the landed tree's, and a check that failed before the run is told apart.

use crate::files::writer;
use crate::support::Sandbox;
use indoc::indoc;

/// Logs which of the agents' files the check sees.
const SEEN: &str = "echo sees $(ls | grep -x '[ab]') >> $SANDBOX/log";

fn checked_by(sandbox: Sandbox, check: &str) -> Sandbox {
    sandbox
        .config("project.checks = 'sh check.sh'")
        .file("check.sh", format!("{SEEN}\n{check}\n"))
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
        .stdout_has("Changed since it passed: ");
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
    let log = sandbox.read("../log");
    assert!(log.ends_with("\nsees a b\ncommand\n"), "{log}");
    assert_eq!(
        log.lines().count(),
        5,
        "the base, each writer and both: {log}"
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
fn it_has_the_steps_env_and_the_users_ignored_files() {
    let keys = "edit = 'a'\nenv.FILE = '.env'\naccept = { checks = true }\n\
        [steps.more]\nneeds = 'work'\nrun = 'touch b'";
    let sandbox = checked_by(
        writer(keys, "touch a"),
        "test -n \"$FILE\" && test -e $FILE",
    )
    .file(".gitignore", ".env")
    .file(".env", "")
    .git();
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read("../log"), "sees\nsees a\nsees a b\n");
}

#[test]
fn a_reader_that_breaks_the_checks_fails_the_run() {
    let keys = "accept = { checks = true }\n[steps.review]\nneeds = 'work'\nrole = 'reader'\nprompt = 'Look'";
    let sandbox = checked_by(writer(keys, "touch $FLOW_STEP"), "test ! -e review").git();
    sandbox
        .run(&["run", "job"])
        .code(1)
        .stdout_has("Changed since it passed: review");
}

#[test]
fn work_inside_a_playbook_step_lands_with_its_verdict() {
    let sandbox = Sandbox::new()
        .agent("touch a")
        .playbook("inner", "roles.worker.tools = ['edit']\nsteps.work = { role = 'worker', prompt = 'Go', accept = { checks = true } }")
        .job("steps.outer = { playbook = 'inner', edit = 'a' }");
    let sandbox = checked_by(sandbox, "").git();
    sandbox.run(&["run", "job"]).code(0);
    assert_eq!(sandbox.read("../log"), "sees\nsees a\n");
}

#[test]
fn a_miss_is_a_failure_even_if_the_user_has_changed_files() {
    let sandbox = writer(
        "edit = 'a'\naccept = { checks = true }",
        "touch a $SANDBOX/working; await typed",
    );
    let sandbox = checked_by(sandbox, "test ! -e draft").git();
    let mut flow = sandbox.spawn(&["run", "job"]);
    flow.wait_until("it is at work", || sandbox.exists("../working"));
    sandbox.sh("touch draft ../typed");
    flow.wait()
        .code(1)
        .stdout_has("last check, failed")
        .stdout_has("Changed since it passed: draft");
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
        "if [ -e a ]; then echo stamp >> a; fi",
    )
    .git();
    sandbox.run(&["run", "job"]).code(0);
    sandbox.run(&["undo"]).code(0).stdout_is("removed  a\n");
}

#[test]
fn work_that_was_merged_with_the_users_edit_is_checked_as_merged() {
    let sandbox = writer(
        "edit = 'text'\naccept = { checks = true }",
        "echo agent >> text; await log; touch $SANDBOX/working; await typed",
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
        "sees\n1 2 3 4\nsees\n1 2 3 4 agent\nsees\nuser 1 2 3 4 agent\n"
    );
}

#[test]
fn a_journal_in_which_it_starts_unannounced_is_resumed() {
    let gate = "[steps.ship]\nneeds = 'work'\ngate = 'Ship it?'";
    let sandbox = checked_by(two_writers(gate), "").git();
    sandbox.run(&["run", "job"]).code(3);
    // The last release wrote no `unchecked` there.
    let journal = sandbox.run_dir().join("journal.jsonl");
    let records = sandbox.read(&journal);
    let older = records.replace(r#""unchecked""#, r#""uncrowded""#);
    assert_ne!(older, records);
    sandbox.write(&journal, older);
    sandbox
        .run(&["resume", "--answer", "ship=approve"])
        .code(0)
        .stdout_has("last check, passed");
}
