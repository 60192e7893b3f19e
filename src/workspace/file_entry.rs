use super::checkout::Checkout;
use super::stat::Stat;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::PathBuf;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct FileEntry {
    pub stat: Stat,
    /// In a worktree, the file of the checkout that this is a copy of.
    pub original: Option<Stat>,
    pub stored: Option<Stored>,
}

/// Where a file's bytes can be had without a copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Stored {
    /// `repo` is a folder of the checkout, or the whole path of a git folder.
    Git {
        repo: OsString,
        id: String,
    },
    File(PathBuf),
}

impl FileEntry {
    pub fn new(stat: Stat) -> Self {
        Self {
            stat,
            original: None,
            stored: None,
        }
    }

    /// Copies are named after the version, so the steps of a run share them.
    pub(super) fn copy(&self, checkout: &Checkout) -> PathBuf {
        let Stat {
            inode,
            size,
            changed,
            ..
        } = self.original.unwrap_or(self.stat);
        checkout
            .scratch
            .join(format!("copies/{inode}-{size}-{changed}"))
    }
}
