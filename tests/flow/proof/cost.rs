//! Accepted work costs at most two more runs of the tests.

use super::languages::{FIXED, shell, unittest};
use super::settings::with_linter;
use super::{ADDED, KEPT, Project, work_step};

#[test]
fn the_two_halves_are_tried_once_each_and_no_linter_runs_again() {
    let shell = shell();
    let project = Project::of(with_linter(), &work_step(ADDED));
    project
        .run(&shell.honest_fix())
        .is("proven")
        .says("It names no failed test, so flow goes by its exit status.")
        .says("going by exit statuses and files.");
    let base = ["30 total count", "lint"];
    let work = ["31 total count tax", "lint"];
    let trials = ["31 total count", "30 total count tax"];
    assert_eq!(project.check_runs(), [base, work, trials].concat());

    let untested = shell.write(FIXED, &shell.old_tests()) + "echo 'NO TEST: it is a colour'";
    project.run(&untested).is("unproven");
    assert_eq!(project.check_runs(), ["31 total count", "lint"]);
}

#[test]
fn kept_wants_a_change_and_never_tries_the_old_code() {
    let shell = shell();
    let project = Project::new(&shell, &work_step(KEPT));
    project.run(&shell.honest_fix()).is("kept");
    let runs = ["30 total count", "31 total count tax", "31 total count"];
    assert_eq!(project.check_runs(), runs);
    project.run("true").is_refused("Nothing was changed.");
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn a_test_that_is_only_added_costs_two_runs_at_most_and_none_for_kept() {
    let python = unittest();
    for (criteria, result, more) in [(ADDED, "proven", 2), (KEPT, "kept", 0)] {
        let project = Project::new(&python, &work_step(criteria));
        project.run(&python.honest_fix()).is(result);
        assert_eq!(project.check_runs().len(), 2 + more, "{criteria}");
    }
}
