//! What a merge, or a refusal to deliver the work, means for the steps of a run on a branch.

use super::redo::{self, By};
use super::work;
use crate::engine::step::Feedback;
use crate::engine::{Miss, Phase, State, Step};
use crate::model::{Change, Failure, Kind, Merge, RepoId};
use anyhow::{Result, ensure};

pub fn begin_merge(state: &mut State, repo: &RepoId, merge: &Merge, changes: &[Change]) {
    work::release_tree(state, repo);
    state.changes.restate(repo, changes);
    let ledger = state.changes.ledger();
    state.branches.begin_merge(repo, merge, changes, ledger);
}

/// Sends the run's work back to a `writer` that is done, wherever in the graph that is.
pub fn return_work(state: &mut State, writer: Step, failure: &Failure) -> Result<()> {
    ensure!(state[writer].phase == Phase::Done, "the step is not done");
    let repo = state[writer].terms().repo.clone();
    state.branches.count_return(&repo, failure.cause);
    let check = state.failed_last_check(&repo);
    let miss = check.and_then(|check| state[check].miss());
    if check.is_some() {
        state.last_checks.make_due(&mut state.graph, &repo);
    }
    state.finally.end_closing(&mut state.graph);

    for group in Vec::from_iter(state.ancestors(writer)).into_iter().rev() {
        state.graph[group].round.failure = None;
        state.graph.set_phase(group, Phase::Open);
        if state[group].spec.kind == Kind::Playbook {
            state.graph.take_turn(group);
        }
        redo::reset(state, state.dependents(group).to_vec(), By::Flow);
    }
    let miss = miss.unwrap_or_else(|| Miss {
        step: String::new(),
        failure: failure.clone(),
        verdicts: Vec::new(),
        answer: None,
    });
    let feedback = Feedback::new(None, vec![miss]);
    redo::send_back(state, writer, feedback, By::Flow);
    // This is a new job, so the reworks that the first one took do not count against it.
    state.graph[writer].history.reworks = 0;
    Ok(())
}

/// Skips every step but those with `finally`, which skip themselves when their needs have not run.
pub fn dismiss(state: &mut State, reason: &str) {
    let mut steps = state.children_of(None).to_vec();
    steps.retain(|&step| !state[step].spec.finally);
    state.graph.skip_unsettled(steps, reason);
}
