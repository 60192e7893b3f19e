//! What flow does about the words in which Gemini CLI and opencode report a failed request.

use crate::support::{Outcome, Sandbox};
use indoc::formatdoc;
use serde_json::json;

/// Runs one step, with one retry, on a stand-in that fails every prompt with these words.
fn run(words: &str) -> (Outcome, Sandbox) {
    let error = json!({"id": 3, "error": {"code": -32603, "message": words}});
    let stand_in = formatdoc! {r#"
        read -r line; echo '{{"id":1,"result":{{"protocolVersion":1}}}}'
        read -r line; echo '{{"id":2,"result":{{"sessionId":"s"}}}}'
        read -r line; cat "$SANDBOX/error"
    "#};
    let sandbox = Sandbox::new()
        .script("../bin/agent", &stand_in)
        .file("../error", format!("{error}\n"))
        .config("provider = 'agent'\nproviders.agent = { kind = 'acp', command = 'agent' }")
        .job("steps.work = { role = 'reader', prompt = 'Go', retries = 1 }");
    (sandbox.run(&["run", "job"]), sandbox)
}

#[test]
fn a_model_with_no_capacity_is_tried_again() {
    let (outcome, sandbox) = run("No capacity available for model gemini-pro on the server");
    outcome.code(1);
    assert_eq!(sandbox.steps(), "work:failed×2");
}

#[test]
fn a_quota_that_lifts_after_a_long_time_pauses_the_run() {
    for words in [
        "You have exhausted your capacity on this model. Your quota will reset after 19h14m47s.",
        "Weekly usage limit reached. It will reset in 2 days 3 hours. To continue, enable usage",
    ] {
        let (outcome, _) = run(words);
        outcome.code(3).says("quota");
    }
}

#[test]
fn a_spent_quota_that_names_no_time_is_not_tried_again() {
    let (outcome, sandbox) = run("429: You have exhausted your daily quota on this model.");
    outcome.code(1).says("your daily quota");
    assert_eq!(sandbox.steps(), "work:failed");
}
