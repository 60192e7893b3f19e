//! A base is the state that an attempt's changes are measured from. It is saved on disk, so that
//! they can also be measured after a crash.

use super::Snapshot;
use super::filesystem::PathSet;
use super::repo::GitState;
use super::worktree::Provisions;
use crate::model::WorkspaceKind;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::sync::Arc;

#[derive(Serialize, Deserialize)]
pub struct Base {
    pub snapshot: Arc<Snapshot>,
    pub(super) git_state: Option<GitState>,
    /// This is set only if the attempt has a worktree of its own.
    pub provisions: Option<Provisions>,
}

impl Base {
    pub fn kind(&self) -> WorkspaceKind {
        self.provisions.is_some().into()
    }

    /// Whether a commit holds the file exactly as it was when the attempt began.
    pub fn is_committed(&self, path: &str) -> bool {
        self.snapshot
            .files
            .get(OsStr::new(path))
            .is_some_and(|entry| entry.stored.is_some())
    }

    /// Drops the `ignored` paths that were there before a step began in place. For a step with a
    /// worktree of its own, it drops none.
    pub fn new_among(&self, mut ignored: Vec<OsString>) -> Vec<OsString> {
        let found: PathSet = self
            .snapshot
            .ignored
            .iter()
            .filter(|_| self.kind().is_in_place())
            .collect();
        ignored.retain(|path| !found.covers(path));
        ignored
    }
}
