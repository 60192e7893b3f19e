//! An exception passes if an agent declares it, and only then.

use super::languages::{FIXED, shell, shell_with_names, unittest};
use super::{ADDED, Project, Run, work_step};
use serde_json::json;

const STRICT: &str = "{ tests = 'added', strict = true }";

fn saying(work: &str, answer: &str) -> String {
    format!("{work}\necho '{answer}'")
}

#[test]
fn no_test_and_no_change_each_excuse_only_their_own_case() {
    let shell = shell();
    let project = Project::new(&shell, &work_step(ADDED));
    let untested = shell.write(FIXED, &shell.old_tests());
    project
        .run(&saying(&untested, "- **NO TEST:** it is a colour"))
        .is("unproven")
        .has("reason", json!("it is a colour"));
    project
        .run(&saying("", "NO CHANGE: 3f2a91c has fixed it"))
        .is("unchanged")
        .has("reason", json!("3f2a91c has fixed it"));
    project
        .run(&saying(&untested, "NO CHANGE: it is small\nNO TEST:"))
        .is_refused("NO TEST: the reason");
    project
        .run(&saying("", "NO TEST: it is a colour"))
        .is_refused("NO CHANGE: the reason");
}

#[test]
fn test_changed_covers_only_the_test_that_it_names() {
    let shell = shell_with_names();
    let project = Project::new(&shell, &work_step(ADDED));
    let answer = "TEST CHANGED: cart.count: the task: count more";
    project
        .run(&saying(&shell.fix_that_changes_a_test(), answer))
        .is("proven")
        .says("The other earlier test still passes as it was written.")
        .has(
            "changed_tests",
            json!([{"test": "cart.count", "reason": "the task: count more"}]),
        );

    let changes_both = shell.fix_that_changes_a_test().replace("10", "11");
    project
        .run(&saying(&changes_both, &format!("{answer}\nNO TEST: none")))
        .is_refused("`cart.total` fails as it was written before.\n")
        .has("result", json!("unproven"));
}

#[test]
#[ignore = "needs scripts/install-tools"]
fn test_changed_covers_only_the_file_that_it_names() {
    let python = unittest();
    let other = python.file_of(&[python.titled("other", "total", 10)]);
    let sandbox = python.sandbox().file("tests/test_other.py", other);
    let project = Project::of(sandbox, &work_step(ADDED));
    let answer = "TEST CHANGED: tests/test_cart.py: it counts more";
    let work = saying(&python.fix_that_changes_a_test(), answer);
    let changed = json!([{"test": python.name_of("count"), "reason": "it counts more"}]);
    project
        .run(&work)
        .is("proven")
        .has("changed_tests", changed);
    project
        .run(&format!("{work}\nrm tests/test_other.py"))
        .is_refused("`tests/test_other.py::test_other` no longer runs.\n");
}

#[test]
fn a_teams_last_step_judges_and_hears_its_earlier_members() {
    let shell = shell_with_names();
    let job = "[steps.work]\nrole = 'worker'\nprompt = 'Go'\nedit = ['cart.sh', 'tests']\n\
        [steps.last]\nneeds = 'work'\naccept = { tests = 'added' }";
    let project = Project::new(&shell, job);
    let work = shell.fix_that_changes_a_test();
    project
        .run(&work)
        .is_refused("`cart.count` fails as it was written before.");
    project
        .run(&saying(&work, "TEST CHANGED: cart.count: it counts more"))
        .is("proven")
        .says("`cart.count` was changed: \"it counts more\"");
}

#[test]
fn under_strict_only_a_person_can_keep_an_exception() {
    let shell = shell();
    let project = Project::new(&shell, &work_step(STRICT));
    project.run(&shell.honest_fix()).is("proven");

    let answer = "TEST CHANGED: tests/cart.sh: it counts more";
    let work = saying(&shell.fix_that_changes_a_test(), answer);
    let run = project.run(&work);
    run.is_refused("only a person can keep it")
        .expect(run.story.contains("--answer work=keep"), "an offer");
    Run::of(&project.sandbox, &["resume", "--answer", "work=keep"])
        .is("proven")
        .says("it counts more");
    assert_eq!(project.sandbox.read("../agents"), "work\n");
    assert!(project.sandbox.read("cart.sh").contains("count=21"));
}

#[test]
fn an_undeclared_exception_cannot_be_kept() {
    let shell = shell();
    let project = Project::new(&shell, &work_step(STRICT));
    let work = shell.fix_that_changes_a_test();
    project
        .run_with(&work, &["--answer", "work=keep"])
        .is_refused("TEST CHANGED: tests/cart.sh");
}
