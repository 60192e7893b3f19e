//! Keeps failed and stopped runs from each holding a copy of the user's dependencies.

use crate::attempt::Workspaces;
use crate::model::RunStatus;
use crate::run::recorder::Recorder;
use crate::store::Run;
use crate::workspace::blocking;
use crate::workspace::worktree::{WorktreePool, restore_dependencies};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

const DEPENDENCIES_HAVE_CHANGED: &str = "the run's tree had given up its copy of your dependencies, \
    and yours have changed since, so it gets them as they are now";

/// A paused run is left out, since it waits for a person who may well try its tree.
fn is_given_up(status: RunStatus) -> bool {
    matches!(status, RunStatus::Failed | RunStatus::Stopped)
}

/// If this run is about to fail or stop, it becomes the only such run whose trees stay whole.
pub async fn shed_earlier_trees(
    recorder: &Recorder,
    workspaces: &Workspaces,
    status: RunStatus,
) -> Result<()> {
    if !is_given_up(status) {
        return Ok(());
    }
    let places = &workspaces.places;
    let roots = places.trees.keys().map(|repo| places.checkout(repo).into());
    let roots: Vec<PathBuf> = roots.collect();
    let is_idle = |folder: &Path| {
        let run = Run::new(folder.into(), String::new());
        !run.is_live() && run.last_status().is_some_and(is_given_up)
    };
    let shed = move |root: &PathBuf| WorktreePool::for_branches(root)?.shed_held(is_idle);
    let done = blocking(move || roots.iter().try_for_each(shed)).await;
    done.or_else(|error| recorder.warn(format!("{error:#}")))
}

/// Gives the trees of a run that is resumed back what they have shed.
pub async fn restore_trees(recorder: &Recorder, workspaces: &Workspaces) -> Result<()> {
    for (repo, placement) in workspaces.places.trees.clone() {
        let checkout = workspaces.checkout(&repo).await?;
        let has_changed = blocking(move || restore_dependencies(&checkout, &placement)).await;
        if has_changed.context("cannot give the run's tree its dependencies back")? {
            recorder.warn(DEPENDENCIES_HAVE_CHANGED.into())?;
        }
    }
    Ok(())
}
