//! Reads the base of an attempt that the first release left unmeasured. Its snapshots were trees in
//! a git folder of the run's own.

use super::checkout::Checkout;
use super::filesystem::Stat;
use super::repo::GitState;
use super::snapshot::{FileEntry, Stored};
use super::worktree::Provisions;
use super::{Base, Snapshot};
use crate::git::{self, Git, TreeEntry};
use crate::model::Placement;
use anyhow::Result;
use foldhash::HashMap;
use serde::Deserialize;
use std::ffi::OsString;
use std::sync::Arc;
use std::time::SystemTime;

#[derive(Deserialize)]
struct Notes {
    ignored: Vec<String>,
    #[serde(rename = "standing")]
    git_state: Option<GitState>,
}

pub(super) fn base(
    checkout: &Checkout,
    placement: &Placement,
    notes: &[u8],
) -> Result<Option<Base>> {
    let Ok(Notes { ignored, git_state }) = serde_json::from_slice(notes) else {
        return Ok(None);
    };
    let git_dir = &checkout.scratch;
    if let Some(repo) = &checkout.repo {
        git::borrow_objects(git_dir, &repo.common_dir)?;
    }
    let git = Git::at(git_dir)
        .marked(&checkout.mark)
        .env("GIT_DIR", git_dir);

    let mut files = HashMap::default();
    for (path, TreeEntry { mode, id }) in git.tree_entries(&placement.tree)? {
        if mode != git::SUBMODULE {
            // No file has this stat, so each is compared by its content.
            let stat = Stat {
                bits: u32::from_str_radix(&mode, 8)?,
                ..Stat::default()
            };
            let stored = Some(Stored::Git {
                repo: git_dir.into(),
                id,
            });
            let entry = FileEntry {
                stat,
                original: None,
                stored,
            };
            files.insert(path, entry);
        }
    }
    let ignored: Vec<OsString> = ignored.into_iter().map(Into::into).collect();
    let provisions = placement
        .worktree
        .as_ref()
        .map(|_| Provisions::given(ignored.clone()));
    let snapshot = Snapshot {
        taken: SystemTime::UNIX_EPOCH,
        files: Arc::new(files),
        ignored,
        repos: Vec::new(),
    };
    Ok(Some(Base {
        snapshot: Arc::new(snapshot),
        git_state,
        provisions,
    }))
}
