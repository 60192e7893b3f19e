//! Where flow keeps its own files.

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use std::path::{Path, PathBuf};

/// flow's folder in a project's root.
pub const FOLDER: &str = ".flow";

/// The variable that passes a step's share of `machine.max_agents` on to the runs that it starts.
pub const PLACE_VARIABLE: &str = "FLOW_PLACE";

/// The name of the skill that `flow skill` installs. An agent that used it would start a run of its
/// own, so each provider withholds it.
pub const CHAT_SKILL: &str = "flow";

/// The variable that gives a step the path of flow itself, which need not be on the `PATH`.
pub const PROGRAM_VARIABLE: &str = "FLOW_PROGRAM";

pub fn runs_folder(root: &Path) -> PathBuf {
    root.join(FOLDER).join("runs")
}

/// The file that says which manifests a checkout's dependencies came from.
pub fn origin_file(root: &Path) -> PathBuf {
    runs_folder(root).join("dependencies.json")
}

/// The folder for what can be made again: worktrees and fetched packs.
pub fn cache_folder() -> Result<PathBuf> {
    Ok(etcetera::choose_base_strategy()
        .context("cannot find a cache folder; set HOME")?
        .cache_dir()
        .join("flow"))
}

pub fn worktrees_folder() -> Result<PathBuf> {
    Ok(cache_folder()?.join("worktrees"))
}

/// The folder for the trees of runs on a branch. A person may edit those, so it is not in the
/// cache.
pub fn trees_folder() -> Result<PathBuf> {
    Ok(state_folder()?.join("trees"))
}

/// The folders with copies of the user's projects. A step may only use its own workspace in them.
pub fn private_folders() -> Vec<PathBuf> {
    cache_folder().into_iter().chain(trees_folder()).collect()
}

/// The folder for what the machine's runs share: their history, and the count of running agents.
pub fn state_folder() -> Result<PathBuf> {
    let folders = etcetera::choose_base_strategy().ok();
    let state = folders.and_then(|folders| folders.state_dir());
    Ok(state
        .context("cannot find a state folder; set HOME")?
        .join("flow"))
}
