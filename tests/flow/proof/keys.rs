//! The keys of the criterion, and its place among the others.

use super::languages::{FIXED, shell, shell_with_names};
use super::{ADDED, Project, Run, work_step};
use crate::support::Sandbox;
use serde_json::json;

#[test]
fn an_empty_or_false_template_turns_it_off() {
    let shell = shell();
    let job = work_step("{ tests = '{{ inputs.tests }}' }") + "[inputs.tests]\ndefault = ''";
    let project = Project::new(&shell, &job);
    let untested = shell.write(FIXED, &shell.old_tests());
    for flags in [&[][..], &["--set", "tests=false"]] {
        project.run_with(&untested, flags).succeeds_with_no_proof();
        assert!(project.check_runs().is_empty());
    }
}

#[test]
fn since_judges_a_persons_commits_and_edits() {
    let shell = shell_with_names();
    let job = "inputs.strict = { default = false }\n\
        steps.verify.accept = { tests = 'added', since = 'main', strict = '{{ inputs.strict }}' }";
    let project = Project::new(&shell, job);
    let sandbox = &project.sandbox;
    project.prepare("");
    sandbox.sh(&format!(
        "git checkout -qb topic\n{}git commit -qm Fix cart.sh",
        shell.honest_fix()
    ));
    Run::of(sandbox, &["run", "job"])
        .is("proven")
        .has("tests", json!(["cart.tax"]));

    sandbox.sh(&shell.fix_that_changes_a_test());
    Run::of(sandbox, &["run", "job"]).is("unproven").has(
        "changed_tests",
        json!([{"test": "cart.count", "reason": null}]),
    );
    Run::of(sandbox, &["run", "job", "--set", "strict=true"]).is_refused("`cart.count` fails");

    sandbox.sh("git branch -qD main");
    Run::of(sandbox, &["run", "job"])
        .is("unproven")
        .says("`main` is no commit of this history");
}

#[test]
fn a_proof_that_is_renewed_after_later_work_keeps_its_since() {
    let shell = shell_with_names();
    let job = work_step("{ checks = true }")
        + "needs = 'verify'\n[steps.verify]\naccept = { tests = 'added', since = 'main' }";
    let project = Project::new(&shell, &job);
    project.prepare("echo '# A comment' >> cart.sh");
    let commit = format!(
        "git checkout -qb topic\n{}git commit -qam Fix",
        shell.honest_fix()
    );
    project.sandbox.sh(&commit);
    let run = Run::of(&project.sandbox, &["run", "job"]);
    run.expect(run.proofs().count() == 2, "a renewal")
        .is("proven")
        .has("tests", json!(["cart.tax"]));
}

#[test]
fn a_proof_with_since_is_renewed_after_a_persons_edit() {
    let shell = shell_with_names();
    let job = "steps.verify.accept = [{ checks = true }, { tests = 'added', since = 'main' }]\n\
        steps.ship = { gate = 'Ship?', needs = 'verify' }";
    let project = Project::new(&shell, job);
    let sandbox = &project.sandbox;
    project.prepare("");
    sandbox.sh(&shell.honest_fix());
    sandbox.run(&["run", "job"]).code(3).says("Proven: ");
    sandbox.sh(&shell.write(FIXED, &shell.old_tests()));
    Run::of(sandbox, &["resume", "--answer", "ship=approve"]).is("unproven");
}

#[test]
fn since_takes_no_file_outside_a_sparse_checkout_for_deleted() {
    let shell = shell_with_names();
    let project = Project::new(
        &shell,
        "steps.verify.accept = { tests = 'added', since = 'main' }",
    );
    let sandbox = &project.sandbox;
    project.prepare("");
    sandbox.sh(&format!(
        "mkdir -p other/tests; echo 'def test_far(): pass' > other/tests/test_far.py; git add other; git commit -qm Other
        git checkout -qb topic\n{}git commit -qam Fix
        git config core.sparseCheckout true; printf '/*\\n!/other/\\n' > .git/info/sparse-checkout
        git read-tree -mu HEAD; test ! -e other",
        shell.honest_fix()
    ));
    let run = Run::of(sandbox, &["run", "job"]);
    run.is("proven").has("tests", json!(["cart.tax"]));
    assert!(!sandbox.status().to_string().contains("test_far"));
}

#[test]
fn bad_keys_are_refused_with_their_cause() {
    for (criterion, cause) in [
        ("tests = 'add'", "added"),
        (
            "tests = true",
            "write `tests = \"added\"` or `tests = \"kept\"`",
        ),
        ("tests = false", "this `tests` checks nothing"),
        ("tests = 'kept', checks = true", "exactly one of"),
        ("checks = true, strict = true", "`strict` goes with `tests`"),
        ("checks = true, since = 'main'", "`since` goes with `tests`"),
        ("tests = '{{ text }}'", "`text`"),
    ] {
        Sandbox::new()
            .job(&work_step(&format!("{{ {criterion} }}")))
            .run(&["check", "job"])
            .code(2)
            .says("job.toml:5:")
            .says(cause);
    }
}

#[test]
fn it_comes_after_the_checks_and_before_a_judge() {
    let shell = shell();
    let criteria = format!("{{ judge = 'It is good' }}, {ADDED}");
    let project = Project::new(&shell, &work_step(&criteria));
    let agents = || project.sandbox.read("../agents");

    let run = project.run("echo count=21 >> cart.sh");
    let has_stopped = run.code == Some(1) && run.proofs().count() == 0;
    run.expect(has_stopped, "only the checks to miss");
    project.run("echo tax=31 >> cart.sh").is_refused("NO TEST");
    assert_eq!(agents(), "work\n");
    project.run(&shell.honest_fix()).is("proven");
    assert_eq!(agents(), "work\nwork\n");
}

#[test]
fn a_step_with_only_checks_lists_the_tests_that_it_has_edited() {
    let shell = shell();
    let project = Project::new(&shell, &work_step("{ checks = true }"));
    let more = "echo '# Tidy' >> check.sh; echo 'expect new 1 1' > tests/new.sh";
    let run = project.run(&(shell.fix_that_changes_a_test() + more));
    let is_listed = run.verdicts[0]["edited_tests"] == json!(["check.sh", "tests/cart.sh"]);
    run.succeeds_with_no_proof().expect(is_listed, "both files");
    assert_eq!(project.check_runs().len(), 2, "the base and the work");
}
