//! Where flow keeps its own files.

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use std::path::{Path, PathBuf};

/// In a project's root.
pub const FOLDER: &str = ".flow";

/// Names the place that a step holds under `machine.max_agents`, for the runs that it starts.
pub const PLACE_VARIABLE: &str = "FLOW_PLACE";

pub fn runs_folder(root: &Path) -> PathBuf {
    root.join(FOLDER).join("runs")
}

/// Says which manifests a checkout's dependencies came from.
pub fn origin_file(root: &Path) -> PathBuf {
    runs_folder(root).join("dependencies.json")
}

/// For what can be made again: worktrees and fetched packs.
pub fn cache_folder() -> Result<PathBuf> {
    Ok(etcetera::choose_base_strategy()
        .context("cannot find a cache folder; set HOME")?
        .cache_dir()
        .join("flow"))
}

/// Holds the worktrees of steps.
pub fn worktrees_folder() -> Result<PathBuf> {
    Ok(cache_folder()?.join("worktrees"))
}

/// Holds the trees of runs on a branch. A person may edit those, so they are in no cache.
pub fn trees_folder() -> Result<PathBuf> {
    Ok(state_folder()?.join("trees"))
}

/// The folders with copies of the user's projects, in which a step has no business beyond its own
/// workspace.
pub fn private_folders() -> Vec<PathBuf> {
    cache_folder().into_iter().chain(trees_folder()).collect()
}

/// For what all of the machine's runs share: their history, and the places for agents.
pub fn state_folder() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok();
    let state = folders.and_then(|folders| folders.state_dir());
    Ok(state
        .context("cannot find a state folder; set HOME")?
        .join("flow"))
}
