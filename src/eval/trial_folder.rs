//! The folders of unfinished trials, and which of them no eval will go on with.

use super::EvalPaths;
use super::paths::all_trials;
use super::results::Results;
use crate::disk::{paths_in, remove_all};
use crate::process::{Mark, tree};
use crate::store::{Run, Runs};
use crate::workspace::worktree::WorktreePool;
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The file with the trial's recipe, which exists once the install has succeeded.
pub const RECIPE: &str = "recipe.json";
/// The folder that holds the repo.
pub const REPO: &str = "repo";
const LABEL: &str = "trial.json";
const EXPIRY: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// Says whose trial a folder holds.
#[derive(Serialize, Deserialize)]
pub struct TrialLabel {
    pub eval: EvalPaths,
    pub case: String,
    pub contender: String,
    pub repeat: u32,
    pub began: Timestamp,
}

impl TrialLabel {
    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(LABEL);
        let json = serde_json::to_vec(self)?;
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&path, json))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(LABEL)).ok()?).ok()
    }

    /// Whether its eval has been deleted, or has got a result for the trial since it began.
    fn is_obsolete(&self) -> bool {
        let is_gone = |path: &Path| path.try_exists().is_ok_and(|exists| !exists);
        if is_gone(&self.eval.case_file) && is_gone(&self.eval.results) {
            return true;
        }
        let Ok(results) = Results::read(&self.eval) else {
            return false;
        };
        results.lines.iter().any(|result| {
            result.case == self.case
                && result.contender == self.contender
                && result.repeat == self.repeat
                && result.ended > self.began
        })
    }
}

/// Removes a trial's folder, and the worktrees that its runs have kept for reuse.
pub fn remove(folder: &Path) -> Result<()> {
    // The recipe goes first, so that a half-removed repo is never taken for one to go on with.
    remove_all(&folder.join(RECIPE))?;
    for root in paths_in(&folder.join(REPO)) {
        for run in Runs::of(&root).folders() {
            WorktreePool::release(&run.dir, &[])?;
        }
        WorktreePool::clear(&root)?;
    }
    remove_all(folder)
}

/// Removes the abandoned trials of evals that are not running, and gives their number. Trials of
/// another project than the one at `root` stay until they expire.
pub fn remove_abandoned_trials(root: &Path) -> Result<usize> {
    // Worktrees are found by the real path of their repo.
    let Ok(all) = all_trials()?.canonicalize() else {
        return Ok(0);
    };
    let mut removed = 0;
    // An eval's own folder stays, since an eval that is starting may wait for the lock on it.
    for eval in paths_in(&all) {
        let Some(_lock) = File::open(&eval).ok().filter(|it| it.try_lock().is_ok()) else {
            continue;
        };
        let mut trials = paths_in(&eval);
        trials.retain(|folder| (is_of(root, folder) || is_expired(folder)) && is_abandoned(folder));
        // The processes of an eval that has just been killed may still be saving their runs.
        let owner = eval.file_name().unwrap_or_default().to_string_lossy();
        if trials.is_empty() || tree::is_any_marked(Mark::of(&owner)) {
            continue;
        }
        for folder in trials {
            remove(&folder)?;
            removed += 1;
        }
    }
    Ok(removed)
}

fn is_of(root: &Path, folder: &Path) -> bool {
    TrialLabel::read(folder).is_some_and(|label| label.eval.checkout == root)
}

fn is_expired(folder: &Path) -> bool {
    let made = folder.metadata().and_then(|folder| folder.modified());
    made.is_ok_and(|made| made.elapsed().is_ok_and(|age| age > EXPIRY))
}

fn is_abandoned(folder: &Path) -> bool {
    let repos = paths_in(&folder.join(REPO));
    let runs_in = |root: &PathBuf| Runs::of(root).list();
    let runs: Vec<Run> = repos.iter().flat_map(runs_in).collect();
    let would_start_afresh = runs.is_empty() || !folder.join(RECIPE).exists();
    let is_obsolete = || TrialLabel::read(folder).is_some_and(|label| label.is_obsolete());
    !runs.iter().any(Run::is_live) && (would_start_afresh || is_obsolete())
}
