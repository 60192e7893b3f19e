//! Removes ended runs, and what they have left.

use super::clones::{Removal, remove_unused};
use super::recover::end_survivors;
use crate::config::Project;
use crate::disk::{Temporary, remove_all};
use crate::engine::{State, StepState};
use crate::model::RunStatus;
use crate::store::{History, Run, RunSummary, Runs};
use crate::workspace::worktree::WorktreePool;
use anyhow::{Context, Result};
use std::collections::BTreeSet;

/// Why a run is not removed without a word.
pub enum Stake {
    Paused,
    /// A `finally` step is still to run.
    Finally,
    /// What would be lost with it.
    Work(&'static str),
}

pub struct Cleaned {
    pub runs: usize,
    pub worktrees: usize,
    pub clones: Removal,
}

/// Leaves the live runs, and those with something at stake for which `may_remove` says no.
pub fn clean(project: &Project, may_remove: impl Fn(&Run, Stake) -> bool) -> Result<Cleaned> {
    let runs = Runs::of(&project.root);
    let begun = runs.list();
    let mut roots = BTreeSet::from([project.root.clone()]);
    let mut cleaned = Cleaned {
        runs: 0,
        worktrees: 0,
        clones: Removal::default(),
    };
    for run in runs.folders() {
        let Ok(_lock) = run.lock() else { continue };
        let state = begun
            .iter()
            .any(|begun| begun.id == run.id)
            .then(|| last_state(&run));
        let stake = match &state {
            None => None,
            Some(Err(_)) => Some(Stake::Work("its journal cannot be read")),
            Some(Ok(state)) => {
                roots.extend(state.header.repos.values().map(|facts| facts.root.clone()));
                at_stake(state)
            }
        };
        if stake.is_none_or(|stake| may_remove(&run, stake)) {
            if let Some(Ok(state)) = &state {
                History::add(&RunSummary::new(&run, state)).with_context(|| {
                    format!("run {} is kept, since its cost would be lost", run.id)
                })?;
            }
            remove(&run)?;
            cleaned.runs += 1;
        }
    }
    for root in &roots {
        cleaned.worktrees += WorktreePool::clear(root)?;
    }
    cleaned.clones = remove_unused(project)?;
    WorktreePool::expire_all()?;
    Temporary::remove_abandoned()?;
    Ok(cleaned)
}

fn last_state(run: &Run) -> Result<State> {
    let mut state = run.state()?;
    // It only looks live because this process holds its lock.
    if state.status == RunStatus::Running {
        state.abandon();
    }
    Ok(state)
}

fn at_stake(state: &State) -> Option<Stake> {
    if state.status == RunStatus::Paused && !state.undone {
        return Some(Stake::Paused);
    }
    let is_finally_owed = !state.owed_finally().is_empty();
    let has_strayed_work = state
        .offences
        .iter()
        .any(|(_, measure)| measure.strayed_patch.is_some());
    let work = if state.unlanded().next().is_some() || has_strayed_work {
        "it holds work that never landed"
    } else if state.trees().next().is_some() && !state.ledger.is_empty() {
        "its tree holds work that may not be committed"
    } else if state.undone {
        "it holds the only copy of the changes that were undone"
    } else if state.undoing.is_some() || state.landing.is_some() {
        "it was cut short while it moved files"
    } else if state.has_later_patch {
        "it may hold the only copy of files that a crashed step overwrote"
    } else if state
        .history()
        .any(|step| is_unmeasured_writer(&state[step]))
    {
        "it was cut short while its changes are in the tree, and only it can undo them"
    } else {
        return is_finally_owed.then_some(Stake::Finally);
    };
    Some(Stake::Work(work))
}

fn is_unmeasured_writer(node: &StepState) -> bool {
    node.terms().scope().is_some() && node.detail().placement.is_some()
}

fn remove(run: &Run) -> Result<()> {
    if run.last_status().is_none() {
        end_survivors(run)?;
    }
    run.lock_note().clear_locks(Some(&run.stamp()))?;
    // With no cache folder there are no worktrees.
    if let Ok(worktrees) = run.own_worktrees() {
        remove_all(&worktrees)?;
    }
    remove_all(&run.dir)
}
