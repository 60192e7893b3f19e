//! A run on a branch goes by the checks of the commit that it starts at.

use super::branches;
use crate::support::Sandbox;

const PLAYBOOK: &str = "[steps.work]\nrole = 'worker'\nrework = 0\naccept.checks = true
prompt = '{{ project.stack | join(\"+\") }}: {{ project.checks | join(\"+\") }}: {{ project.install | join(\"+\") }}.'";
const START_AT_MAIN: [&str; 5] = ["run", "job", "Work", "--start-at", "main"];
const CONFIGURE: &str = "echo \"project.checks = ['! grep broken a']\" > .flow/config.toml";

/// The checkout is on the branch `old`, and `main` has one more commit, which `script` makes. The
/// agent breaks `a`, and the programs that the checks name fail on that.
fn project(script: &str) -> Sandbox {
    let sandbox = Sandbox::new()
        .agent("echo broken > a")
        .job(PLAYBOOK)
        .script("../bin/make", "! grep broken a")
        .script("../bin/npm", "! grep broken a")
        .file(".gitignore", ".venv/\n")
        .file("a", "old\n")
        .git();
    sandbox.sh(&format!(
        "git branch old; {script}; git add -A; git commit -qm Check; git checkout -q old"
    ));
    sandbox
}

#[track_caller]
fn assert_facts(sandbox: &Sandbox, attempt: u32, facts: &str) {
    let brief = sandbox.read(format!("../work.{attempt}.brief"));
    assert!(brief.contains(facts), "{brief}");
}

#[test]
fn a_break_is_not_committed_where_only_the_starting_commit_has_checks() {
    let sandbox = project("echo test: > Makefile");
    sandbox.run(&START_AT_MAIN).code(1).says("make test");
    assert_facts(&sandbox, 1, "make: make test: .");

    sandbox.run(&["resume"]).code(1).says("make test");
    sandbox
        .run(&["resume", "--from", "work"])
        .code(1)
        .says("make test");
    assert_eq!(branches(&sandbox), "main old\n");
}

#[test]
fn an_existing_branch_has_its_own_checks_and_not_the_checkouts() {
    let sandbox = project("echo test: > rules; ln -s rules Makefile");
    sandbox.write("package.json", r#"{"scripts": {"test": "true"}}"#);
    sandbox.sh("git add package.json; git commit -qm Node");
    sandbox
        .run(&["run", "job", "Work", "--branch-name", "main"])
        .code(1);
    assert_facts(&sandbox, 1, "make: make test: .");
}

#[test]
fn an_uncommitted_change_does_not_take_the_checks_away() {
    let sandbox = project("echo test: > Makefile");
    sandbox.sh("git checkout -q main; rm Makefile");
    sandbox
        .run(&["run", "job", "Work", "--branch"])
        .code(1)
        .says("make test");
}

#[test]
fn the_commits_manifests_are_read_together_with_the_checkouts_virtualenv() {
    let sandbox = project("mkdir tests; touch tests/test_a.py; echo six > requirements.txt")
        .file(".venv/pyvenv.cfg", "")
        .file(".venv/bin/pip", "")
        .script(".venv/bin/python", "! grep broken a");
    sandbox.run(&START_AT_MAIN).code(1);
    let python = ".venv/bin/python -m";
    let facts = format!("python: {python} pytest: {python} pip install -r requirements.txt.");
    assert_facts(&sandbox, 1, &facts);
}

#[test]
fn the_commits_configuration_gives_checks_where_the_checkouts_has_none_and_nothing_else() {
    let notify = "echo \"notify = 'touch $SANDBOX/notified'\" >> .flow/config.toml";
    let sandbox = project(&format!("{CONFIGURE}; {notify}"));
    sandbox.run(&START_AT_MAIN).code(1).says("! grep broken a");
    assert!(!sandbox.exists("../notified"));

    let sandbox = sandbox.config("project.checks = ['grep broken a']");
    sandbox.run(&START_AT_MAIN).code(0);
}

#[test]
fn a_mistake_in_the_commits_configuration_stops_the_run_and_the_advice_works() {
    let sandbox = project("echo 'project.checks = 3' > .flow/config.toml");
    sandbox
        .run(&START_AT_MAIN)
        .code(2)
        .stderr_has(":.flow/config.toml")
        .stderr_has("set `checks` under [project]");
    assert!(!sandbox.exists("../work.1.brief"));
    let sandbox = sandbox.config("project.checks = ['true']");
    sandbox.run(&START_AT_MAIN).code(0);
}

#[test]
fn another_repo_has_the_checks_of_its_branch() {
    let sandbox = project("echo test: > Makefile");
    sandbox.sh("git clone -q . ../api; git -C ../api branch topic origin/main");
    let sandbox = sandbox
        .job(&format!("{PLAYBOOK}\nrepo = 'api'"))
        .config("repos.api.path = '../api'");
    sandbox
        .run(&["run", "job", "Work", "--branch-name", "topic"])
        .code(1)
        .says("make test");
}
