//! What the criterion `tests` needs to know of the run.

use crate::engine::{Phase, Step};
use crate::model::{Declaration, Proof, RepoId, TestsCriterion, answer_beside, log_name};
use crate::resolve::Resolver;

/// What the writers in a repo have declared in any attempt, since `tests` judges the work of them all.
/// Those are the writers that are done, and `current`.
pub fn declarations(resolver: Resolver, repo: &RepoId, current: Option<Step>) -> Vec<Declaration> {
    let state = resolver.state;
    let is_writer = |step: &Step| {
        let terms = state[*step].terms();
        terms.repo == *repo && terms.scope().is_some()
    };
    let done = state
        .all_steps()
        .filter(|&step| state[step].phase == Phase::Done);
    let mut found = Vec::new();
    for step in done.chain(current).filter(is_writer) {
        let node = &state[step];
        for attempt in 1..=node.attempt_count() {
            let file = answer_beside(&log_name(&state.file_stem(step), attempt, "log"));
            // An attempt that was cut short has left no answer.
            let answer = resolver
                .folder()
                .piece(&file, 0, u64::MAX)
                .unwrap_or_default();
            found.extend(Declaration::all_in(&String::from_utf8_lossy(&answer)));
        }
    }
    found
}

/// The criterion with which a last check proves work anew that has changed since `proof`.
pub fn renewal(proof: &Proof) -> TestsCriterion {
    TestsCriterion {
        label: TestsCriterion::default_label(proof.demand).into(),
        demand: proof.demand,
        // A person who has kept the work has allowed the exceptions that were declared.
        is_strict: proof.is_strict && !proof.needs_person,
        since: proof.since.clone(),
        only_reports: !proof.is_strict,
    }
}
