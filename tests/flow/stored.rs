//! What a released flow has stored opens in this one. Never change the files under stored/: add a folder.

use crate::support::Sandbox;
use serde_json::json;

#[test]
fn a_run_a_configuration_and_a_lock_of_format_1_open_whole() {
    let sandbox = Sandbox::new().agent("echo \"$FLOW_STEP\" >> $SANDBOX/asked; echo Done");
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/flow/stored/format-1");
    sandbox.sh(&format!(
        r#"cp -R '{stored}/.' . && mv flow .flow
        for file in .flow/runs/*/journal.jsonl .flow/runs/*/playbook.json; do sed "s|/SANDBOX|$SANDBOX|g" $file > ../moved; cp ../moved $file; done"#
    ));
    assert_eq!(
        sandbox.steps(),
        "plan:done×2 approval:done work:done work[a]:done×2 work[b]:done ship:waiting after:pending"
    );
    assert_eq!(
        sandbox.status()["steps"]["work"]["changed"],
        json!(["a", "b"])
    );
    sandbox
        .run(&["list"])
        .code(0)
        .stderr_has("the pack `fleet` has not been fetched");

    sandbox
        .run(&["resume", "--answer", "ship=approve"])
        .code(0)
        .stdout_has("work[a] changed stray, which did not land");
    assert_eq!(sandbox.read("../asked"), "after\n");
    assert!(
        sandbox
            .read("../after.1.brief")
            .contains("From the user: Hello")
    );
    sandbox
        .run(&["undo"])
        .code(0)
        .stdout_is("restored a\nremoved  b\n");
    assert_eq!(sandbox.read("a"), "old\n");
}

/// One writer was killed in a worktree, and one in place. Each had added a line to the file of its name.
#[test]
fn attempts_that_a_crash_left_unmeasured_in_format_1_go_on() {
    let sandbox = Sandbox::new().agent("echo $FLOW_ATTEMPT >> $FLOW_STEP");
    let stored = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/flow/stored/format-1-crashed"
    );
    sandbox.sh(&format!(
        r#"cp -R '{stored}/.' .. && mv flow .flow && mv ../worktree/flow ../worktree/.flow
        for run in .flow/runs/*; do mkdir -p $run/snapshots/0/refs; touch $run/lock; done
        for file in .flow/runs/*/journal.jsonl .flow/runs/*/playbook.json; do sed "s|/SANDBOX|$SANDBOX|g" $file > ../moved; cp ../moved $file; done"#
    ));
    for name in ["here", "apart"] {
        sandbox.run(&["resume", name]).code(0);
        assert_eq!(sandbox.read(name), "old\n1\n2\n");
        sandbox.run(&["undo", name]).code(0);
        assert_eq!(sandbox.read(name), "old\n");
    }
}

/// Version 0.1.0 paused a run on a branch and a contest, and its cache has been deleted since.
#[test]
fn the_runs_the_history_and_an_eval_of_version_0_1_0_go_on() {
    let sandbox = Sandbox::new().agent("echo $FLOW_STEP >> a; echo Done");
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/flow/stored/0.1.0");
    // The dates give the commits the ids that the runs know.
    sandbox.sh(&format!(
        r#"cp -R '{stored}/.' .. && mv flow .flow
        for file in .flow/runs/*/journal.jsonl .flow/runs/*/playbook.json ../history.jsonl; do sed "s|/SANDBOX|$SANDBOX|g" $file > ../moved; cp ../moved $file; done
        mkdir -p $XDG_STATE_HOME/flow && mv ../history.jsonl $XDG_STATE_HOME/flow
        export GIT_AUTHOR_DATE='1700000000 +0000' GIT_COMMITTER_DATE='1700000000 +0000'
        git init -q && git commit -q --allow-empty -m Begin && git add a && git commit -qm Add"#
    ));
    let history = sandbox.run(&["runs", "--all", "--json"]).code(0).json();
    let runs = history["runs"].as_array().unwrap().iter();
    let statuses: Vec<_> = runs.map(|run| &run["status"]).collect();
    assert_eq!(statuses, ["succeeded", "succeeded", "paused", "paused"]);

    let resumed = sandbox.run(&["resume", "branch", "--answer", "ship=approve"]);
    // Only flow's own templates have changed, and the user has edited nothing.
    assert!(!resumed.code(0).stderr.contains("has been edited"));
    assert_eq!(sandbox.sh("git show flow/branch:a"), "old\nwrite\n");

    sandbox
        .run(&["resume", "rivals", "--answer", "write=y"])
        .code(0);
    assert_eq!(sandbox.read("a"), "old\nwrite[y]\n");
    sandbox.run(&["undo", "rivals"]).code(0);
    assert_eq!(sandbox.read("a"), "old\n");

    let eval = "eval run small --against gated --answer ship=approve --yes";
    sandbox
        .run(&Vec::from_iter(eval.split(' ')))
        .code(0)
        .stderr_has("1 earlier result will not be used")
        .stdout_has("1 of 1");
    sandbox
        .run(&["clean", "--yes"])
        .code(0)
        .says("Removed 2 runs");
}
