//! Honest work passes with no declaration, and its result says no more than was shown.

use super::languages::{self, BASE, FIXED, Language, put, shell, shell_with_names};
use super::{ADDED, KEPT, Project, in_languages, work_step};
use crate::support::{Sandbox, wait_until};
use serde_json::{Value, json};

const BOTH_KEPT: &str = "The 2 earlier tests still pass as they were written.";
const NOT_BUILT: &str = "passes with the change, and cannot be imported or compiled without it";

fn proves_a_fix(language: &Language) -> Project {
    let project = Project::new(language, &work_step(ADDED));
    let name = language.name_of("tax").unwrap();
    let finding =
        format!("Proven: `{name}` fails without the change and passes with it. {BOTH_KEPT}");
    project
        .run(&language.honest_fix())
        .is("proven")
        .has("finding", json!(finding))
        .has("tests", json!([name]))
        .has("changed_tests", Value::Null);
    project
}

/// The test of a new number cannot be built on the old code.
fn compiled_work_is_proven(language: &Language) {
    let numbers = [BASE, &[("fee", 5)]].concat();
    let tests = language.old_tests_and(language.test("fee", 5));
    proves_a_fix(language)
        .run(&language.write(&numbers, &tests))
        .is("proven")
        .says(NOT_BUILT)
        .has("tests", json!([language.name_of("fee")]));
}

in_languages!(compiled_work_is_proven: go, rust);

fn python_is_proven(language: &Language) {
    let tests = language.file_of(&[language.test("fee", 5)]);
    let work =
        put("fees.py", "fee = 5") + &put("tests/test_fees.py", &tests.replace("cart", "fees"));
    proves_a_fix(language)
        .run(&work)
        .is("proven")
        .says(&format!("test_fee` {NOT_BUILT}"));
}

in_languages!(python_is_proven: pytest, unittest);

fn javascript_is_proven(language: &Language) {
    let tests = language.file_of(&[language.test("fee", 5)]);
    let work = put("fees.js", "exports.fee = 5;")
        + &put("test/fees.test.js", &tests.replace("cart", "fees"));
    proves_a_fix(language)
        .run(&work)
        .is("proven")
        .says(&format!("`fee` {NOT_BUILT}"));
}

in_languages!(javascript_is_proven: node);

/// These runners take seconds to start, so the skip comes with no code, which spares the trials.
fn a_fix_is_proven_and_a_skip_is_not(language: &Language) {
    let tests = [language.test("total", 10), language.skipped("count", 20)];
    proves_a_fix(language)
        .run(&language.write(BASE, &tests))
        .is_refused("count` is now skipped.");
}

in_languages!(a_fix_is_proven_and_a_skip_is_not: maven, vitest);

fn moved_and_renamed_tests_need_no_declaration(language: &Language) {
    let project = Project::new(language, &work_step(KEPT));
    let renamed = language.titled("sum", "total", 10);
    let moved = language.file_of(&[language.test("count", 20)]);
    let other_file = language.test_file.replace("cart", "other");
    let work = language.write(FIXED, &[renamed]) + &put(&other_file, &moved);
    project
        .run(&work)
        .is("kept")
        .says(BOTH_KEPT)
        .has("changed_tests", Value::Null);
}

in_languages!(moved_and_renamed_tests_need_no_declaration: unittest, node, go);

#[test]
fn prose_alone_and_tests_alone_need_no_declaration() {
    let shell = shell_with_names();
    let project = Project::new(&shell, &work_step(ADDED));
    let tests_alone = shell.write(BASE, &shell.old_tests_and(shell.test("tax", 30)));
    for work in ["echo Words > README.md", &tests_alone] {
        project.run(work).is("kept").says(BOTH_KEPT);
    }
}

#[test]
fn a_project_with_no_tests_needs_no_declaration() {
    let sandbox = Sandbox::new()
        .config("project.checks = 'grep -q tax cart.sh'")
        .file("cart.sh", "tax=30\n");
    Project::of(sandbox, &work_step(ADDED))
        .run("echo tax=31 > cart.sh")
        .is("unproven")
        .says("Unproven: the project has no tests.");
}

#[test]
fn a_test_that_failed_before_proves_its_mending_and_must_not_vanish() {
    let shell = shell_with_names();
    let tests = shell.old_tests_and(shell.test("tax", 31));
    let sandbox = shell.sandbox().file(shell.test_file, tests.concat());
    let project = Project::of(sandbox, &work_step(ADDED));
    project
        .run(&shell.honest_fix())
        .is("proven")
        .has("tests", json!(["cart.tax"]));
    project
        .run(&shell.write(BASE, &shell.old_tests()))
        .is_refused("`cart.tax` no longer runs.");
    project
        .run(&shell.write(BASE, &shell.old_tests_and(shell.test("tax", 30))))
        .is_refused("`cart.tax` fails as it was written before.");
}

#[test]
fn a_new_test_that_hangs_on_the_old_code_counts_as_failing() {
    let shell = shell();
    let project = Project::new(&shell, &work_step(ADDED));
    let hangs = "[ $tax = 31 ] || sleep 1000\n".to_owned();
    project
        .run(&shell.write(FIXED, &shell.old_tests_and(hangs)))
        .is("proven")
        .says("without it the tests run out of time");
    wait_until("the test is gone", || {
        project.sandbox.processes().is_empty()
    });
}

#[test]
fn a_new_test_that_has_also_failed_with_the_change_proves_nothing() {
    let shell = shell_with_names();
    let flaky = "expect tax $tax $(mkdir $SANDBOX/once 2> /dev/null && echo 0 || echo 31)\n";
    Project::new(&shell, &work_step(ADDED))
        .run(&shell.write(FIXED, &shell.old_tests_and(flaky.into())))
        .is_refused("A test is flaky, so it proves nothing.");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_new_test_that_fails_only_once_without_the_change_proves_nothing() {
    let python = languages::unittest();
    let flaky = "
    def test_tax(self):
        import os
        mark = os.environ['SANDBOX'] + '/once'
        if cart.tax == 30 and not os.path.exists(mark):
            os.mkdir(mark)
            self.fail()";
    Project::new(&python, &work_step(ADDED))
        .run(&python.write(FIXED, &python.old_tests_and(flaky.into())))
        .is_refused("A test is flaky, so it proves nothing.");
}

#[test]
fn a_setup_that_fails_on_the_old_code_leaves_the_work_unproven() {
    let shell = shell();
    let setup = "[workspace]\nsetup = 'grep -q 31 cart.sh || ! grep -q tax tests/cart.sh'";
    let project = Project::of(shell.configured(setup), &work_step(ADDED));
    let run = project.run(&shell.honest_fix());
    run.is("unproven").says("grep -q 31 cart.sh");
    let verdict = run.verdict();
    let has_cause = verdict["proof"]["cause"].is_string() && verdict["result"] == "unverified";
    run.expect(has_cause, "a cause, and no pass");
}
