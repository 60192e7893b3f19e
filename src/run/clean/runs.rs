//! Removes ended runs, and what they have left.

use super::clones::{CloneRemoval, remove_unused};
use super::overwritten::first_lost_path;
use crate::config::Project;
use crate::disk::{Temporary, remove_all};
use crate::engine::{State, StepState};
use crate::model::{JOURNAL, RunStatus};
use crate::run::block_on;
use crate::run::recover::end_leftover_processes;
use crate::run::workers::cancel_on_workers;
use crate::store::{History, Run, RunSummary, Runs};
use crate::workspace::worktree::{OrphanedTree, Slot, WorktreePool};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

/// Why a run, a tree or a clone is not removed without asking.
pub enum KeepReason {
    Paused,
    /// A `finally` step is still to run.
    Finally,
    /// The text describes the work that would be lost.
    Work(String),
}

#[derive(Default)]
pub struct Cleaned {
    pub runs: usize,
    /// The runs that are kept since their attempts on workers cannot be stopped, each with the
    /// cause.
    pub unstopped: Vec<(String, String)>,
    pub worktrees: usize,
    /// The folders of the trees that are kept since their project has been moved or deleted.
    pub moved_trees: Vec<PathBuf>,
    pub clones: CloneRemoval,
}

/// Removes the ended runs and what they have left. Where something is at stake, `may_remove` is
/// asked, with the id of the run or the path of the tree or clone.
pub fn clean(project: &Project, may_remove: impl Fn(&str, KeepReason) -> bool) -> Result<Cleaned> {
    let runs = Runs::of(&project.root);
    runs.refuse_links()?;
    let mut cleaned = Cleaned::default();
    for run in runs.folders() {
        let Ok(_lock) = run.lock() else { continue };
        let mut state = run.path(JOURNAL).exists().then(|| run.state());
        // If the project has moved, the trees of a run that stays must not be taken for orphans.
        for tree in state
            .iter()
            .flatten()
            .flat_map(|it| it.branches.tree_folders())
        {
            Slot::follow_run(tree, &run.dir)?;
        }
        let mut has_crashed = false;
        // This process holds the run's lock, so a run that reads as running has crashed.
        if let Some(Ok(state)) = &mut state
            && state.status == RunStatus::Running
        {
            has_crashed = true;
            state.abandon(run.unrecorded_time());
        }
        let reason = match &state {
            None => (!run.files_in("patches").is_empty() || run.blobs().0.exists())
                .then(|| KeepReason::Work("its journal is gone, but it holds changes".into())),
            Some(Err(_)) => Some(KeepReason::Work("its journal cannot be read".into())),
            Some(Ok(state)) => reason_to_keep(project, &run, state),
        };
        if reason.is_some_and(|reason| !may_remove(&run.id, reason)) {
            continue;
        }
        if let Some(Ok(state)) = &state {
            // Only the journal knows which attempts to stop. `flow stop` can give up on them.
            let activities = left_on_workers(state);
            if !activities.is_empty()
                && let Some(cause) = block_on(async { Ok(cancel_on_workers(&activities).await) })?
                && has_crashed
            {
                cleaned.unstopped.push((run.id, cause));
                continue;
            }
            History::add(&RunSummary::new(&run, state))
                .with_context(|| format!("run {} is kept, since its cost would be lost", run.id))?;
        }
        remove(&run)?;
        cleaned.runs += 1;
    }
    for tree in WorktreePool::orphaned_trees() {
        clean_orphan(tree, project, &may_remove, &mut cleaned)?;
    }
    // The worktree pools of other repos belong to those repos, and are left to expire.
    cleaned.worktrees += WorktreePool::clear(&project.root)?;
    cleaned.clones = remove_unused(project, |clone| {
        let reason = KeepReason::Work("it has uncommitted changes".into());
        may_remove(&clone.to_string_lossy(), reason)
    })?;
    WorktreePool::expire_all()?;
    Temporary::remove_abandoned()?;
    Ok(cleaned)
}

/// Another project's tree is never removed, since its run may only have moved.
fn clean_orphan(
    tree: OrphanedTree,
    project: &Project,
    may_remove: impl Fn(&str, KeepReason) -> bool,
    cleaned: &mut Cleaned,
) -> Result<()> {
    let run = Run::new(tree.run.clone(), String::new());
    if run.project() == project.root {
        let reason = "its run is gone or has moved with its project, and it may hold work that is not committed";
        if may_remove(
            &tree.path().to_string_lossy(),
            KeepReason::Work(reason.into()),
        ) {
            tree.remove()?;
            cleaned.worktrees += 1;
        }
    } else if !run.project().exists() {
        cleaned.moved_trees.push(tree.folder().into());
    }
    Ok(())
}

/// The attempts that workers may still be carrying out for a run that has died.
fn left_on_workers(state: &State) -> Vec<String> {
    if state.status == RunStatus::Interrupted && !state.undone {
        state.open_activities()
    } else {
        Vec::new()
    }
}

fn reason_to_keep(project: &Project, run: &Run, state: &State) -> Option<KeepReason> {
    if state.status == RunStatus::Paused && !state.undone {
        return Some(KeepReason::Paused);
    }
    let is_finally_due = !state.finally.due(state).is_empty();
    let has_patch_of_violation = state
        .changes
        .violations()
        .iter()
        .any(|(_, measure)| measure.strayed_patch.is_some() || measure.hidden_patch.is_some());
    // Anyone may have edited, committed or stashed in a tree, and the journal would not know.
    let has_tree = |tree: &Path| tree.try_exists().unwrap_or(true);
    let work = if state.unlanded().next().is_some() || has_patch_of_violation {
        "it holds work that never landed"
    } else if state
        .branches
        .tree_folders()
        .any(|tree| has_tree(tree) || !state.changes.ledger().is_empty())
    {
        "its tree holds work that may not be committed"
    } else if state.undone {
        "it holds the only copy of the changes that were undone"
    } else if state.undoing.is_some() || state.landing.is_some() {
        "it was cut short while it moved files"
    } else if state.changes.has_later_patch() {
        "it may hold the only copy of files that a crashed step overwrote"
    } else if state
        .all_steps()
        .any(|step| is_unmeasured_writer(&state[step]))
    {
        "it was cut short while its changes are in the tree, and only it can undo them"
    } else if let Some(path) = first_lost_path(run, state, &project.root) {
        &format!("it holds the only copy of what it overwrote in {path}")
    } else if !left_on_workers(state).is_empty() {
        "its attempts on workers may still be at work, or have results for `flow resume`"
    } else {
        return is_finally_due.then_some(KeepReason::Finally);
    };
    Some(KeepReason::Work(work.into()))
}

fn is_unmeasured_writer(node: &StepState) -> bool {
    node.terms().scope().is_some() && node.history.files.placement.is_some()
}

fn remove(run: &Run) -> Result<()> {
    if run.last_status().is_none() {
        end_leftover_processes(run)?;
    }
    run.lock_note().clear_locks(Some(&run.end_time_file()))?;
    run.release_worktrees(&[])?;
    remove_all(&run.dir)
}
