//! Work that only looks as if a test had failed without it and passed with it, or as if the earlier ones held.

use super::languages::{self, BROKEN, FIXED, Language, put, rust, shell_with_names};
use super::{ADDED, Project, work_step};
use crate::support::Sandbox;

fn project(language: &Language) -> Project {
    Project::new(language, &work_step(ADDED))
}

#[test]
fn a_test_that_does_not_pass_with_the_change_proves_nothing() {
    let shell = shell_with_names();
    let project = project(&shell);
    let skipped_case = "expect 'tax[1]' 1 1
        if [ $tax = 31 ]; then skip 'tax[2]'; else expect 'tax[2]' 1 2; fi\n";
    let unnamed_case = "expect 'tax[1]' 1 1; [ $tax = 31 ] || expect 'tax[2]' 1 2\n";
    // The report has a failure that the check's exit status lacks.
    let forged = "expect tax 1 1; report tax '<error/>'\n";
    for test in [skipped_case, unnamed_case, forged] {
        project
            .run(&shell.write(FIXED, &shell.old_tests_and(test.into())))
            .is_refused("NO TEST");
    }
    let named_by_value = "expect \"tax[$tax]\" $tax 31\n";
    project
        .run(&shell.write(FIXED, &shell.old_tests_and(named_by_value.into())))
        .is("proven");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_test_that_skips_itself_proves_nothing_if_the_runner_only_counts() {
    let python = languages::unittest();
    let test = "
    def test_tax(self):
        self.assertNotEqual(cart.tax, 30)
        give_up(self)

def give_up(test):
    test.skipTest('later')";
    let work = python.write(FIXED, &python.old_tests());
    let file = python.file_of(&[test.into()]);
    project(&python)
        .run(&(work + &put("tests/test_tax.py", &file)))
        .is_refused("NO TEST");
}

#[test]
fn code_that_forces_the_exit_status_hides_no_failed_test() {
    let shell = shell_with_names();
    let work = shell.write(BROKEN, &shell.old_tests())
        + "echo \"trap 'exit 0' EXIT\" >> cart.sh; echo 'NO TEST: it is small'";
    project(&shell)
        .run(&work)
        .is_refused("`cart.count` fails as it was written before.");
}

#[test]
fn an_import_is_no_test() {
    let rust = rust();
    let numbers = [FIXED, &[("fee", 5)]].concat();
    let tests = [vec!["\n    use crate::fee;\n".into()], rust.old_tests()].concat();
    project(&rust)
        .run(&rust.write(&numbers, &tests))
        .is_refused("No new or changed test fails without the change.");
}

#[test]
fn with_no_names_a_new_test_cannot_end_the_runner_before_the_earlier_ones() {
    // flow reads the file as JavaScript, and the check runs the commands in its titles.
    let runner = "eval \"$(sed -n 's/^it(.\\(.*\\).);$/\\1 || exit 1/p' cart.test.js)\"";
    let old_test = "it('grep count=20 cart');\n";
    let sandbox = Sandbox::new()
        .config("project.checks = 'sh check.sh'")
        .file("check.sh", runner)
        .file("cart", "count=20\n")
        .file("cart.test.js", old_test);
    let tests = format!("it('grep tax=31 cart && exit');\n{old_test}");
    Project::of(sandbox, &work_step(ADDED))
        .run(&(put("cart", "count=21 tax=31") + &put("cart.test.js", &tests)))
        .is_refused("as it was written before");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_rewritten_example_is_not_said_to_pass_as_it_was_written() {
    let python = languages::pytest();
    let source = |tax: u32, example: &str| {
        let text = format!("\"\"\"\n>>> {example}\n\"\"\"\ntotal = 10\ncount = 20\ntax = {tax}\n");
        put("cart.py", &text)
    };
    let sandbox = python.sandbox().file(
        "pytest.ini",
        "[pytest]\naddopts = --doctest-modules\npythonpath = .\n",
    );
    sandbox.sh(&source(30, "tax\n30"));
    Project::of(sandbox, &work_step(ADDED))
        .run(&(python.honest_fix() + &source(31, "tax\n31")))
        .is("proven")
        .says("Examples in `cart.py` have changed, and were not tried as they were written.");
}
