//! What the user does with git between a run's turns never sends its work to the wrong place, and
//! always leaves a way forward.

use super::{branches, log, project, project_with_clone, tree};
use crate::support::Sandbox;

const RUN: [&str; 4] = ["run", "job", "Work", "--branch"];
const FOLLOW_UP: [&str; 5] = ["resume", "--from", "work", "--note", "More"];
const GATE: &str = "[steps.ship]\ngate = 'Ship?'\nneeds = 'work'";
const PRUNE: &str = "git reflog expire --expire=now --all; git gc -q --prune=now";
const REBASE: &str =
    "echo later > later; git add later; git commit -qm Later; git push -q origin main
    git rebase -q main flow/work; git checkout -q main";

fn counting(keys: &str) -> Sandbox {
    project("echo more >> a; echo >> $SANDBOX/starts", keys).forge("")
}

fn run_id(sandbox: &Sandbox) -> String {
    sandbox
        .run_dir()
        .file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .into()
}

/// Each command that would use the run's branch is refused, and changes nothing.
#[track_caller]
fn assert_refused(sandbox: &Sandbox, id: &str) {
    let look = "git for-each-ref; git -C ../origin.git for-each-ref; wc -l < ../starts";
    let before = sandbox.sh(look);
    let disowned = "is no longer that of run";
    sandbox
        .run(&[&FOLLOW_UP[..], &[id]].concat())
        .code(2)
        .stderr_has(disowned);
    sandbox.run(&["pr", id]).code(2).stderr_has(disowned);
    sandbox
        .run(&["undo", id])
        .code(1)
        .stderr_has("nothing was undone");
    assert_eq!(sandbox.sh(look), before);
}

#[test]
fn a_run_leaves_its_branchs_name_to_the_run_that_has_it_now() {
    let merges = [
        "git merge -q --ff-only flow/work",
        "git merge -q --no-ff -m Merge flow/work",
        "git merge -q --squash flow/work; git commit -qm Squashed --date=2020-01-01",
    ];
    for merge in merges {
        let sandbox = counting("");
        sandbox.run(&["run", "job", "Work", "--pr"]).code(0);
        let first = run_id(&sandbox);
        sandbox.sh(&format!(
            "{merge}; git branch -qD flow/work; git push -q origin main :flow/work"
        ));
        sandbox.run(&["run", "job", "Work", "--pr"]).code(0);
        assert_eq!(branches(&sandbox), "flow/work main\n");
        assert_refused(&sandbox, &first);
        sandbox.run(&FOLLOW_UP).code(0);
    }
}

#[test]
fn a_run_does_not_take_back_a_name_that_a_paused_run_has_been_given() {
    let sandbox = counting(GATE);
    sandbox
        .run(&[&RUN[..], &["--answer", "ship=approve"]].concat())
        .code(0);
    let first = run_id(&sandbox);
    sandbox.sh("git merge -q flow/work; git branch -qd flow/work");
    sandbox.run(&RUN).code(3);
    assert_refused(&sandbox, &first);
}

#[test]
fn a_run_leaves_a_namesake_of_the_users_alone() {
    let mine =
        "git checkout -qb flow/work; echo mine > b; git commit -qam Mine; git checkout -q main";
    let histories = [
        "git merge -q flow/work; git branch -qd flow/work; git branch flow/work".into(),
        format!("git merge -q flow/work; git branch -qd flow/work; {mine}; {PRUNE}"),
        format!("git branch -qD flow/work; {mine}; {PRUNE}"),
    ];
    for history in histories {
        let sandbox = counting("");
        sandbox.run(&RUN).code(0);
        sandbox.sh(&history);
        assert_refused(&sandbox, &run_id(&sandbox));
    }
}

#[test]
fn a_branch_that_was_merged_and_kept_is_still_the_runs_but_is_not_undone() {
    let sandbox = counting("");
    sandbox.run(&RUN).code(0);
    sandbox.sh("git merge -q flow/work");
    sandbox
        .run(&["undo"])
        .code(1)
        .stderr_has("has been merged into main");
    sandbox.run(&FOLLOW_UP).code(0);
    assert_eq!(log(&sandbox, "flow/work"), "More M a\n");
}

#[test]
fn undo_refuses_a_rewritten_commit_and_names_the_one_to_revert() {
    let reword = "git checkout -q flow/work; git commit -q --amend -m Better; git checkout -q main";
    for history in [
        REBASE.into(),
        format!("{REBASE}; {PRUNE}"),
        format!("{reword}; {PRUNE}"),
    ] {
        let sandbox = counting("");
        sandbox.run(&RUN).code(0);
        sandbox.sh(&history);
        let advice = |commits: &str| {
            let commits = sandbox.sh(&format!("git rev-parse {commits} | xargs"));
            format!(
                "rebased or amended; use `git revert {}` on flow/work",
                commits.trim()
            )
        };
        sandbox
            .run(&["undo"])
            .code(1)
            .stderr_has(&advice("flow/work"));
        // Taking only the follow-up off would leave the first change there.
        sandbox.run(&FOLLOW_UP).code(0);
        sandbox
            .run(&["undo"])
            .code(1)
            .stderr_has(&advice("flow/work flow/work^"));
        assert_eq!(sandbox.sh("git show flow/work:a"), "old\nmore\nmore\n");
    }
}

#[test]
fn the_advice_for_pushed_work_takes_all_of_it_back() {
    let sandbox = counting("");
    sandbox.run(&["run", "job", "Work", "--pr"]).code(0);
    sandbox.run(&FOLLOW_UP).code(0);
    let commits = sandbox.sh("git rev-list main..origin/flow/work | xargs");
    let revert = format!("git revert {}", commits.trim());
    let advice = format!("has been pushed; use `{revert}` on flow/work");
    sandbox.run(&["undo"]).code(1).stderr_has(&advice);
    sandbox.sh(&format!(
        "git checkout -q flow/work; {revert} --no-edit; git diff --quiet main"
    ));
}

#[test]
fn a_follow_up_is_published_after_a_rebase_and_a_prune() {
    for (flag, push) in [("--pr", "git push -qf origin flow/work"), ("--branch", ":")] {
        let sandbox = counting("");
        sandbox.run(&["run", "job", "Work", flag]).code(0);
        sandbox.sh(&format!("{REBASE}; {push}; {PRUNE}"));
        sandbox.run(&FOLLOW_UP).code(0);
        sandbox.run(&["pr"]).code(0);
        assert_eq!(log(&sandbox, "origin/flow/work"), "Work M a More M a\n");
        assert_eq!(sandbox.pull_requests("project")[0].title, "Work");
    }
}

#[test]
fn a_run_whose_base_is_pruned_says_where_the_work_is_and_how_to_finish() {
    let sandbox = project("echo new > a", GATE);
    sandbox.run(&RUN).code(3);
    sandbox.sh(&format!(
        "echo amended > b; git commit -qa --amend -m Amended; {PRUNE}"
    ));
    let tree = tree(&sandbox);
    let approve = ["resume", "--answer", "ship=approve"];
    sandbox
        .run(&approve)
        .code(2)
        .stderr_has("git no longer has the commit")
        .stderr_has(&tree);
    sandbox.sh(&format!("mv {tree} ../kept"));
    sandbox.run(&approve).code(0);
    assert_eq!(log(&sandbox, "flow/work"), "Work M a\n");
    assert_eq!(
        sandbox.sh("git show flow/work:a flow/work:b"),
        "new\namended\n"
    );
    sandbox.run(&["undo"]).code(0);
    assert_eq!(sandbox.sh("git branch --list flow/work"), "");
}

#[test]
fn work_that_does_not_fit_the_amended_base_is_left_as_a_patch() {
    let sandbox = project("echo new > a", GATE);
    sandbox.run(&RUN).code(3);
    let amend = "echo amended > a; git commit -qa --amend -m Amended";
    sandbox.sh(&format!("{amend}; {PRUNE}; mv {} ../kept", tree(&sandbox)));
    sandbox
        .run(&["resume", "--answer", "ship=approve"])
        .code(1)
        .says("`flow diff` gives it as a patch");
    sandbox.run(&["diff"]).code(0).stdout_has("-old\n+new\n");
    assert_eq!(branches(&sandbox), "main\n");
}

#[test]
fn a_base_that_is_pruned_under_a_live_run_is_named_as_the_cause() {
    let amend = format!("run = 'cd $SANDBOX/project; git commit -q --amend -m Amended; {PRUNE}'");
    let writer = "[steps.next]\nrole = 'worker'\nprompt = 'Go'\nneeds = 'amend'";
    for next in ["", writer, &format!("{writer}\nedit = 'a'")] {
        let sandbox = project(
            "echo more >> a",
            &format!("[steps.amend]\nneeds = 'work'\n{amend}\n{next}"),
        );
        sandbox
            .run(&RUN)
            .code(1)
            .says("git no longer has the commit")
            .never_says("fatal:");
    }
}

#[test]
fn a_run_whose_commit_is_deleted_and_pruned_still_has_its_patch() {
    let sandbox = counting("");
    sandbox.run(&RUN).code(0);
    sandbox.sh(&format!("git branch -qD flow/work; {PRUNE}"));
    for args in [&FOLLOW_UP[..], &["pr"]] {
        sandbox
            .run(args)
            .code(2)
            .stderr_has("as a patch for `git apply`");
    }
    assert_eq!(sandbox.sh("flow diff | git apply; cat a"), "old\nmore\n");
    sandbox.run(&["undo"]).code(0);
}

#[test]
fn a_run_keeps_its_clone_when_the_project_is_renamed() {
    let mut sandbox = project_with_clone();
    sandbox.run(&RUN).code(0);
    sandbox.rename_project("renamed");
    sandbox.run(&FOLLOW_UP).code(0);
    sandbox.sh("rm -rf ../home/.cache");
    sandbox.run(&["pr"]).code(0);
    let notes = sandbox.sh("git -C ../api.git show flow/work:notes");
    assert_eq!(notes, "first\nmore\nmore\n");
}

#[test]
fn commits_in_a_clone_outlive_the_cache() {
    let sandbox = project_with_clone();
    sandbox.run(&RUN).code(0);
    for args in [&FOLLOW_UP[..], &["pr"]] {
        sandbox.sh("rm -rf ../home/.cache");
        sandbox.run(args).code(0);
    }
    let notes = sandbox.sh("git -C ../api.git show flow/work:notes");
    assert_eq!(notes, "first\nmore\nmore\n");
    assert_eq!(sandbox.pull_requests("api").len(), 1);
    sandbox.sh("rm -rf ../home/.cache");
    sandbox.run(&["undo"]).code(1).stderr_has("has been pushed");
}
