//! Picks, from the verdicts of a run's steps, the proof that speaks for its work in a repo.

use super::{Phase, State, Step, StepState};
use crate::model::{Proof, ProofSubject, RepoId, net};

/// The proof of the run's work as it now stands. It is `None` if the work has changed since its proof.
pub fn proof_in<'a>(state: &'a State, repo: &RepoId) -> Option<&'a Proof> {
    let (step, proof) = latest(state, repo)?;
    let checks = state.last_checks.steps().map(|check| &state[check]);
    let mut checks = checks.filter(|check| check.terms().repo == *repo);
    if checks.any(|check| check.phase != Phase::Done) {
        return None;
    }
    let in_checkout = state.changes.in_checkout_of(state, step);
    let in_groups = state.changes.in_worktrees_around(state, step);
    let recorded = ProofSubject::digest(&net(in_checkout.iter().chain(&in_groups)));
    (recorded == proof.about.recorded).then_some(proof)
}

/// The last proof of accepted work, whatever has happened since.
pub fn latest_proof<'a>(state: &'a State, repo: &RepoId) -> Option<&'a Proof> {
    Some(latest(state, repo)?.1)
}

/// The test files and the checks' settings in which the run has done more than add tests.
pub fn edited_tests<'a>(state: &'a State, repo: &RepoId) -> Vec<&'a String> {
    let is_checked = |step: &Step| state[*step].terms().checks || state.last_checks.contains(*step);
    let checked = accepted(state, repo)
        .filter(is_checked)
        .map(|step| &state[step]);
    let verdicts = checked
        .max_by_key(|node| end_of(node))
        .map(|node| &node.round.verdicts);
    let verdicts = verdicts.into_iter().flatten();
    verdicts.flat_map(|verdict| &verdict.edited_tests).collect()
}

fn latest<'a>(state: &'a State, repo: &RepoId) -> Option<(Step, &'a Proof)> {
    let proofs = accepted(state, repo).filter_map(|step| {
        let mut verdicts = state[step].round.verdicts.iter();
        Some((step, verdicts.find_map(|verdict| verdict.proof.as_deref())?))
    });
    proofs.max_by_key(|(step, _)| end_of(&state[*step]))
}

/// The steps whose work is part of the run's, or is on its way there.
fn accepted(state: &State, repo: &RepoId) -> impl Iterator<Item = Step> {
    let is_dropped = |group: Step| {
        let node = &state[group];
        node.terms().workspace.is_own_worktree()
            && matches!(
                node.phase,
                Phase::Blocked | Phase::Tolerated | Phase::Skipped(_)
            )
    };
    state.all_steps().filter(move |&step| {
        state[step].phase == Phase::Done
            && state[step].terms().repo == *repo
            && !state.ancestors(step).any(is_dropped)
    })
}

fn end_of(node: &StepState) -> Option<jiff::Timestamp> {
    Some(node.history.attempts.last()?.ended.as_ref()?.0)
}
