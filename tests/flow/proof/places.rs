//! Proof is the same wherever a step works, and whatever happens to the run.

use super::languages::{FIXED, shell, shell_with_names};
use super::{ADDED, Project, Run, work_step};
use serde_json::json;

const IN_WORKTREE: &str = "edit = '**'\n";

/// The files that the run delivers must be the agent's, whatever the trials have taken back.
fn refuses_and_proves(project: &Project, flags: &[&str], show: &str) {
    let shell = shell_with_names();
    project
        .run_with(&shell.fix_that_changes_a_test(), flags)
        .is_refused("`cart.count` fails as it was written before.");
    let run = project.run_with(&shell.honest_fix(), flags);
    run.is("proven")
        .has("tests", json!(["cart.tax"]))
        .expect(run.proofs().count() == 1, "one proof");
    let delivered = project
        .sandbox
        .sh(&format!("{show}cart.sh; {show}tests/cart.sh"));
    assert!(
        delivered.contains("tax=31") && delivered.contains("expect tax"),
        "{delivered}"
    );
}

#[test]
fn in_a_worktree() {
    let project = Project::new(&shell_with_names(), &(work_step(ADDED) + IN_WORKTREE));
    refuses_and_proves(&project, &[], "cat ");
}

#[test]
fn on_a_branch() {
    let project = Project::new(&shell_with_names(), &work_step(ADDED));
    let show = "git show $(git branch --format='%(refname)' --no-merged):";
    refuses_and_proves(&project, &["--branch"], show);
}

#[test]
fn inside_a_playbook_step_with_edit() {
    // The step with the criterion changes nothing itself, so it must see its group's work.
    let inner = "roles.worker.tools = ['edit']\n\
        steps.work = { role = 'worker', prompt = 'Go' }\n\
        steps.prove = { needs = 'work', accept = { tests = 'added' } }";
    let sandbox = shell_with_names().sandbox().playbook("inner", inner);
    let job = "steps.outer = { playbook = 'inner', edit = ['cart.sh', 'tests'] }";
    refuses_and_proves(&Project::of(sandbox, job), &[], "cat ");
}

#[test]
fn in_a_checkout_the_users_own_edits_belong_to_the_base() {
    let shell = shell_with_names();
    let project = Project::new(&shell, &work_step(ADDED));
    let tests = [shell.test("total", 10), shell.test("tax", 31)];
    project.prepare(&shell.write(FIXED, &tests));
    project.sandbox.write(shell.test_file, &tests[0]);
    Run::of(&project.sandbox, &["run", "job"])
        .is("proven")
        .says("The earlier test still passes as it was written.");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs bubblewrap"]
fn in_the_sandbox() {
    crate::support::confined(|| {
        on_a_branch();
        a_kill_during_either_trial_changes_nothing_and_pays_no_agent_twice();
    });
}

#[test]
fn work_that_changes_after_its_proof_is_proved_anew() {
    let shell = shell_with_names();
    let later = "[steps.later]\nneeds = 'work'\nrun = 'sh $SANDBOX/later.sh'";
    let project = Project::new(&shell, &(work_step(ADDED) + later));
    let without_new_test = shell.write(FIXED, &shell.old_tests());
    for (later, result) in [
        ("echo '# Tidy' >> cart.sh", "proven"),
        (&without_new_test, "unproven"),
    ] {
        project.sandbox.write("../later.sh", later);
        let run = project.run(&shell.honest_fix());
        run.is(result)
            .expect(run.proofs().count() == 2, "two proofs");
    }
}

#[test]
fn a_later_step_cannot_take_back_a_strict_proof() {
    let shell = shell_with_names();
    let later = "[steps.later]\nneeds = 'work'\nrun = 'sh $SANDBOX/later.sh'";
    let job = work_step("{ tests = 'added', strict = true }") + later;
    let project = Project::new(&shell, &job);
    let without_new_test = shell.write(FIXED, &shell.old_tests());
    project.sandbox.write("../later.sh", without_new_test);
    let run = project.run(&shell.honest_fix());
    run.expect(run.code == Some(1), "the run to fail")
        .expect(run.proofs().count() == 2, "two proofs")
        .expect(run.verdict()["result"] == "failed", "a miss");
}

#[test]
fn a_kill_during_either_trial_changes_nothing_and_pays_no_agent_twice() {
    let shell = shell();
    let work =
        shell.fix_that_changes_a_test() + "echo 'TEST CHANGED: tests/cart.sh: it counts more'";
    let calm = Project::new(&shell, &work_step(ADDED)).run(&work);
    // The projects' files differ in their playbooks.
    let shown = |run: &Run| {
        let mut proof = run.verdict()["proof"].clone();
        proof["about"]["files"].take();
        proof
    };
    let proof = shown(calm.is("proven"));
    for (place, trial) in [("", "31 total count"), (IN_WORKTREE, "30 total count tax")] {
        let project = Project::new(&shell, &(work_step(ADDED) + place));
        let sandbox = &project.sandbox;
        project.prepare(&work);
        let hold = format!("[ \"$seen\" != '{trial}' ] || {{ touch $SANDBOX/held; sleep 1000; }}");
        sandbox.write("../hook.sh", hold);
        let mut flow = sandbox.spawn(&["run", "job"]);
        flow.wait_until("the trial runs", || sandbox.exists("../held"));
        assert!(flow.kill());
        sandbox.write("../hook.sh", "");

        let run = Run::of(sandbox, &["resume"]);
        let is_same = shown(&run) == proof;
        run.is("proven").expect(is_same, &proof.to_string());
        assert_eq!(sandbox.read("../agents"), "work\n", "{trial}");
        assert_eq!(sandbox.read("cart.sh"), "total=10\ncount=21\ntax=31\n");
    }
}
