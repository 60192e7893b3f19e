//! Sends work that cannot be delivered back to the run's last writer, or else leaves it to a person.

use super::refusals::{Postponed, failure_of};
use crate::attempt::Unready;
use crate::engine::{Phase, State, Step};
use crate::model::{Event, Failure, FailureCause, Merge, MergeKind, RepoId, net};
use crate::run::recorder::Recorder;
use crate::text::some_of;
use crate::workspace::Branches;
use anyhow::{Error, Result};

/// The work goes back this often for one cause. After that a person is asked.
const ROUNDS: usize = 2;

/// Gives the error that ends this delivery. It is [`Postponed`] if a writer has the work again.
pub fn send_back(recorder: &Recorder, repo: &RepoId, failure: Failure) -> Error {
    let step = recorder.read(|state| writer_for(state, repo, failure.cause));
    let is_taken = step.is_some();
    let recorded = recorder.record(Event::Returned {
        repo: repo.clone(),
        step: step.map(|step| recorder.id(step)),
        failure: failure.clone(),
    });
    match recorded {
        Err(error) => error,
        Ok(()) if is_taken => Error::msg(Postponed),
        Ok(()) => Error::msg(Unready(failure)),
    }
}

/// Takes back a `commit` that `pre-push` has refused, if a writer is going to mend it. A further
/// commit would publish what the hook has objected to.
pub fn take_back(
    recorder: &Recorder,
    repo: &RepoId,
    branches: &Branches,
    commit: &str,
) -> Result<()> {
    let is_taken = recorder.read(|state| {
        state.branches[repo]
            .commits
            .last()
            .is_some_and(|last| last == commit)
            && writer_for(state, repo, Some(FailureCause::Hook)).is_some()
    });
    let parent = |number| branches.commit(&format!("{commit}^{number}"));
    let (true, Some(parent), None) = (is_taken, parent(1)?, parent(2)?) else {
        return Ok(());
    };
    let merge = Merge {
        kind: MergeKind::Amend,
        name: String::new(),
        ours: commit.into(),
        theirs: parent,
        result: commit.into(),
        conflicts: Vec::new(),
        commits: Vec::new(),
        failure: None,
    };
    let changes = recorder.read(|state| {
        let deltas = state.deltas().filter(|delta| delta.repo == *repo);
        net(deltas.flat_map(|delta| &delta.changes))
    });
    recorder.record(Event::Merging {
        repo: repo.clone(),
        merge: Box::new(merge),
        changes,
    })
}

pub fn is_from_hook(error: &Error) -> bool {
    failure_of(error).cause == Some(FailureCause::Hook)
}

/// Fails if the repo has a merge that needs mending, and nobody has been told of it. A conflict
/// without markers, as in a binary file, would otherwise be committed unseen.
pub fn hand_over_merge(recorder: &Recorder, repo: &RepoId) -> Result<()> {
    let unseen = recorder.read(|state| {
        let known = &state.branches[repo];
        let merge = known.merge.as_ref()?;
        if known.unseen_conflicts.is_empty() {
            return merge.failure.clone().filter(|_| !known.is_merge_seen);
        }
        let files = some_of(&known.unseen_conflicts);
        let reason = format!("merging {} gives conflicts in {files}", merge.name);
        Some(Failure::new(reason))
    });
    let Some(failure) = unseen else {
        return Ok(());
    };
    let failure = failure.with_cause(Some(FailureCause::Merge));
    Err(send_back(recorder, repo, failure))
}

/// Gives the event that sends a merge back after a last check has failed on it.
pub fn after_last_check(state: &State) -> Option<Event> {
    state.last_checks.steps().find_map(|check| {
        let repo = &state[check].terms().repo;
        state.failed_last_check(repo)?;
        let name = &state.branches.merge(repo)?.name;
        let cause = Some(FailureCause::Merge);
        let writer = writer_for(state, repo, cause)?;
        let failure = Failure::new(format!("the checks fail after merging {name}"));
        Some(Event::Returned {
            repo: repo.clone(),
            step: Some(state[writer].id().into()),
            failure: failure.with_cause(cause),
        })
    })
}

/// Gives the last writer that may change all the files in conflict, while rounds are left.
fn writer_for(state: &State, repo: &RepoId, cause: Option<FailureCause>) -> Option<Step> {
    let known = &state.branches[repo];
    if known.returns.iter().filter(|&&it| it == cause).count() >= ROUNDS {
        return None;
    }
    let conflicts = match &known.merge {
        Some(merge) if cause == Some(FailureCause::Merge) => match &known.unseen_conflicts[..] {
            [] => &merge.conflicts[..],
            unseen => unseen,
        },
        _ => &[],
    };
    let can_mend = |&step: &Step| {
        let node = &state[step];
        let mut groups = state.ancestors(step).map(|group| &state[group].phase);
        node.is_writing_agent()
            && node.terms().repo == *repo
            && node.phase == Phase::Done
            && groups.all(|phase| matches!(phase, Phase::Done | Phase::Open))
            && !state.has_lost_contest(step)
            && conflicts
                .iter()
                .map(String::as_str)
                .all(state.may_change(step))
    };
    let started = |&step: &Step| Some(state[step].history.attempts.last()?.started);
    state
        .steps()
        .into_iter()
        .filter(can_mend)
        .max_by_key(started)
}
