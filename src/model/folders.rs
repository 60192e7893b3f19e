//! Where flow keeps its own files.

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use std::path::{Path, PathBuf};

/// In a project's root.
pub const FOLDER: &str = ".flow";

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
