//! What the real program makes of a model's usage and errors.

use super::one_step;
use crate::support::model::Move;

const REWORKED: &str =
    "steps.work = { role = 'reader', model = 'big', prompt = 'Go', schema = { type = 'object' } }";

#[test]
#[ignore = "needs scripts/install-agents"]
fn cached_tokens_are_counted_once_over_a_resume() {
    let (model, sandbox) = one_step("never", "[]");
    let sandbox = sandbox
        .job(REWORKED)
        .config("prices.big = { input = 0, cached = 1000, output = 0 }");
    model.step("work", [Move::say("No JSON"), Move::say("{}")]);
    sandbox.run(&["run", "job"]).code(0);
    // Each of the two replies has read 500 tokens from the cache.
    assert_eq!(sandbox.status()["cost"], 1.0);
}

#[test]
#[ignore = "needs scripts/install-agents"]
fn a_conversation_that_has_outgrown_the_context_window_starts_afresh() {
    let (model, sandbox) = one_step("never", "[]");
    let overflow = Move::error(400, "Your input exceeds the context window of this model.");
    model.step("work", [Move::say("No JSON"), overflow, Move::say("{}")]);
    sandbox.job(REWORKED).run(&["run", "job"]).code(0);
    let requests = model.requests("work");
    let briefs: Vec<_> = requests.iter().map(|it| it.briefs.len()).collect();
    assert_eq!(briefs, [1, 2, 1]);
}
