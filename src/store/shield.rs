//! Keeps an unfinished run's folder from `git clean`, which passes over a folder that looks like a repo.
//!
//! An ended run is not shielded: `git clean -x` also removes the rule that ignores it, and git would
//! then show the folder to the user until flow next ran.

use super::{Run, Runs};
use crate::disk::remove_all;
use crate::model::RunStatus;
use anyhow::{Context, Result};
use std::fs;

const SHIELD: &str = ".git";

impl Run {
    pub fn shield(&self) -> Result<()> {
        let shield = self.path(SHIELD);
        let make = || {
            ["objects", "refs"]
                .iter()
                .try_for_each(|folder| fs::create_dir_all(shield.join(folder)))?;
            fs::write(shield.join("HEAD"), "ref: refs/heads/none\n")
        };
        make().with_context(|| format!("cannot write {}", shield.display()))?;
        self.stay_ignored()
    }

    /// A run that waits to go on keeps its shield.
    pub fn unshield(&self, status: RunStatus) -> Result<()> {
        if !matches!(status, RunStatus::Paused | RunStatus::Interrupted) {
            remove_all(&self.path(SHIELD))?;
        }
        self.stay_ignored()
    }

    pub fn stay_ignored(&self) -> Result<()> {
        self.dir
            .parent()
            .map_or(Ok(()), |dir| Runs { dir: dir.into() }.prepare())
    }
}
