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
