//! Picks, from the verdicts of a run's steps, the proof that speaks for its work.
//!
//! Work in the worktree of a `playbook` step only counts for the steps in there, until it lands. So
//! some functions take a `viewer`, which is the step that asks, or `None` for the run as a whole.

use super::{Phase, State, Step, StepState};
use crate::model::{ChangedTest, Kind, Proof, ProofResult, ProofSubject, RepoId, Verdict, net};
use std::collections::BTreeSet;

/// The proof of the run's work as it now stands. It is `None` if the work has changed since its proof.
pub fn proof_in<'a>(state: &'a State, repo: &RepoId, viewer: Option<Step>) -> Option<&'a Proof> {
    let (step, proof) = latest(state, seen_by(state, repo, viewer))?;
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
    Some(latest(state, accepted(state, repo))?.1)
}

/// What people and agents are told of a repo. A proof that the work has outgrown proves nothing, but
/// its exceptions must not fall silent.
pub fn proof_to_tell(state: &State, repo: &RepoId, viewer: Option<Step>) -> Option<Proof> {
    if let Some(proof) = proof_in(state, repo, viewer) {
        return Some(proof.clone());
    }
    let (_, outdated) = latest(state, seen_by(state, repo, viewer))?;
    Some(Proof {
        reason: outdated.reason.clone(),
        ..unproven(outdated, "no proof covers the files as they now stand")
    })
}

/// The proof of the run as a whole. It is `None` unless some repo has a proof that still holds.
pub fn run_proof(state: &State, viewer: Option<Step>) -> Option<Proof> {
    let repos = repos_with(state, |verdict| verdict.proof.is_some());
    let mut repos = repos.into_iter();
    repos.find_map(|repo| proof_in(state, repo, viewer))?;
    run_proof_to_tell(state, viewer)
}

/// The weakest of what there is to tell of the repos, with the changed tests of them all.
pub fn run_proof_to_tell(state: &State, viewer: Option<Step>) -> Option<Proof> {
    let repos = repos_with(state, |verdict| verdict.proof.is_some()).into_iter();
    let proofs = repos.filter_map(|repo| Some((repo, proof_to_tell(state, repo, viewer)?)));
    let mut proofs: Vec<(&RepoId, Proof)> = proofs.collect();
    let in_repos = proofs.iter().flat_map(|(repo, proof)| {
        proof.changed_tests.iter().map(|changed| ChangedTest {
            test: repo.shown(&changed.test),
            files: changed.files.iter().map(|file| repo.shown(file)).collect(),
            reason: changed.reason.clone(),
        })
    });
    let changed_tests = in_repos.collect();

    let proved: BTreeSet<&RepoId> = proofs.iter().map(|(repo, _)| *repo).collect();
    let mut deltas = state.changes.ledger().iter();
    if let Some(delta) = deltas.find(|it| !it.changes.is_empty() && !proved.contains(&it.repo)) {
        let lack = unproven(&proofs.first()?.1, "no step has proved the change");
        proofs.push((&delta.repo, lack));
    }
    let has_several = proofs.len() > 1;
    let (repo, mut weakest) = proofs.into_iter().min_by_key(|(_, proof)| proof.result)?;
    if has_several && weakest.result != ProofResult::Unchanged {
        let name = repo.name().unwrap_or(&state.header.project.name);
        weakest.finding += &format!(" That is in `{name}`, and no repo has a weaker result.");
    }
    Some(Proof {
        changed_tests,
        ..weakest
    })
}

fn unproven(like: &Proof, cause: &str) -> Proof {
    Proof {
        result: ProofResult::Unproven,
        finding: format!("Unproven: {cause}."),
        tests: Vec::new(),
        reason: None,
        cause: Some(cause.into()),
        ..like.clone()
    }
}

/// The [`edited_tests`] of every repo.
pub fn run_edited_tests(state: &State, viewer: Option<Step>) -> Vec<String> {
    let of_repo = |repo: &RepoId| -> Vec<String> {
        let files = edited_tests(state, repo, viewer);
        files.iter().map(|file| repo.shown(file)).collect()
    };
    let repos = repos_with(state, |verdict| !verdict.edited_tests.is_empty());
    repos.into_iter().flat_map(of_repo).collect()
}

/// The test files and the checks' settings in which the run has done more than add tests.
pub fn edited_tests(state: &State, repo: &RepoId, viewer: Option<Step>) -> Vec<String> {
    let is_checked = |step: &Step| state[*step].terms().checks || state.last_checks.contains(*step);
    let checked = seen_by(state, repo, viewer)
        .filter(is_checked)
        .map(|step| &state[step]);
    let verdicts = checked
        .max_by_key(|node| end_of(node))
        .map(|node| &node.round.verdicts);
    let verdicts = verdicts.into_iter().flatten();
    verdicts
        .flat_map(|verdict| verdict.edited_tests.clone())
        .collect()
}

fn repos_with(state: &State, is_wanted: impl Fn(&Verdict) -> bool) -> BTreeSet<&RepoId> {
    let nodes = state.all_steps().map(|step| &state[step]);
    let nodes = nodes.filter(|node| node.round.verdicts.iter().any(&is_wanted));
    nodes.map(|node| &node.terms().repo).collect()
}

fn latest(state: &State, steps: impl Iterator<Item = Step>) -> Option<(Step, &Proof)> {
    let proofs = steps.filter_map(|step| {
        let mut verdicts = state[step].round.verdicts.iter();
        Some((step, verdicts.find_map(|verdict| verdict.proof.as_deref())?))
    });
    proofs.max_by_key(|(step, _)| end_of(&state[*step]))
}

/// The accepted steps whose work has reached the tree that `viewer` works in.
fn seen_by(state: &State, repo: &RepoId, viewer: Option<Step>) -> impl Iterator<Item = Step> {
    let around = viewer.into_iter().flat_map(|step| state.ancestors(step));
    let around: Vec<Step> = around.chain(viewer).collect();
    accepted(state, repo).filter(move |&step| {
        state.ancestors(step).all(|group| {
            let node = &state[group];
            let holds_work = node.spec.kind == Kind::Playbook
                && node.terms().workspace.is_own_worktree()
                && node.phase != Phase::Done;
            !holds_work || around.contains(&group)
        })
    })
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
