//! What an attempt's changes are measured from. It is on disk, so that they can be after a crash
//! too.

use super::Snapshot;
use super::filesystem::PathSet;
use super::repo::GitState;
use super::worktree::Provisions;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
pub struct Base {
    pub snapshot: Arc<Snapshot>,
    pub(super) git_state: Option<GitState>,
    /// Set in a worktree.
    pub provisions: Option<Provisions>,
}

impl Base {
    /// Whether a commit has the file as it was.
    pub fn is_committed(&self, path: &str) -> bool {
        self.snapshot
            .files
            .get(OsStr::new(path))
            .is_some_and(|entry| entry.stored.is_some())
    }

    /// Those of the `ignored` paths that a step in place in a worktree did not find there.
    pub fn new_among(&self, mut ignored: Vec<OsString>) -> Vec<OsString> {
        let found: PathSet = self
            .snapshot
            .ignored
            .iter()
            .filter(|_| self.provisions.is_none())
            .collect();
        ignored.retain(|path| !found.covers(path));
        ignored
    }
}
