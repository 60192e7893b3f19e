//! How an agent says that it could not do the work.

use crate::support::Sandbox;

/// How each answer's step ended: its reason, or `done`.
fn endings(answers: &[&str]) -> Vec<String> {
    let mut sandbox = Sandbox::new().agent("cat $SANDBOX/$FLOW_STEP.answer");
    let mut playbook = String::new();
    for (step, answer) in answers.iter().enumerate() {
        sandbox = sandbox.file(&format!("../s{step}.answer"), answer);
        playbook += &format!(
            "steps.s{step} = {{ role = 'reader', prompt = 'Go', on_failure = 'continue' }}\n"
        );
    }
    let sandbox = sandbox.job(&playbook);
    sandbox.run(&["run", "job"]).code(0);
    let status = sandbox.status();
    let ending = |step: &serde_json::Value| {
        step["reason"]
            .as_str()
            .or(step["status"].as_str())
            .unwrap()
            .to_owned()
    };
    (0..answers.len())
        .map(|step| ending(&status["steps"][format!("s{step}")]))
        .collect()
}

#[test]
fn a_status_counts_in_each_form_that_models_write() {
    let answers = [
        "STATUS: blocked - I need a key",
        "I need a key.\n\n**STATUS: blocked**",
        "**Status:** Blocked — I need a key.\r\n",
        "**STATUS**: `blocked` (I need a key)",
        "__STATUS: BLOCKED__: I need a key",
        "I need a key\n## Status: blocked",
        "I need a key\n- STATUS: ⛔ blocked",
        "I need a key\n> STATUS: [blocked]",
        "I need a key\nFinal status: blocked",
        "I need a key\nSTATUS：blocked。",
        "I need a key\n```text\nSTATUS: blocked\n```\n",
        "I need a key\nSTATUS: blocked\n\n---\n",
        "I need a key. STATUS: blocked",
        "STATUS: blocked\n\nI need a key.\nTell me where it is.",
        "Status: blocked because I need a key",
    ];
    for (answer, ending) in answers.iter().zip(endings(&answers)) {
        assert!(
            ending.contains("it is blocked: ") && ending.contains("I need a key"),
            "{answer:?}: {ending}"
        );
    }
    assert!(endings(&["STATUS: failed, the tests hang"])[0].contains("it failed: the tests hang"));
}

#[test]
fn prose_and_quoted_output_are_no_status() {
    let answers = [
        "Status: failed tests now pass",
        "It printed:\n```yaml\nstatus: failed\n```",
        "It printed:\n```\nSTATUS: failed\n```\nI mended that.",
        "{\n  \"status\": \"failed\"\n}",
        "The job's status: failed",
        "I did not need to write `STATUS: blocked`.",
        "STATUS: failed\nThen I tried again.\nSTATUS: done",
        "STATUS: unblocked",
    ];
    assert_eq!(endings(&answers), ["done"; 8]);
}
