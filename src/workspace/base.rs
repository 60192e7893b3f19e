//! What an attempt's changes are measured from. It is on disk, so that they can be after a crash too.

use super::repo::Standing;
use super::worktree::Furnishings;
use super::{Snapshot, Tree, files, format_1};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

/// The first bytes of a base's file, with the version of its format.
const HEADER: &[u8] = b"flow base 1\n";

#[derive(Serialize, Deserialize)]
pub struct Base {
    pub snapshot: Arc<Snapshot>,
    pub(super) standing: Option<Standing>,
    /// Set in a worktree.
    pub furnishings: Option<Furnishings>,
}

/// Tells the journal where an attempt works, and where its [`Base`] is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footing {
    pub worktree: Option<PathBuf>,
    /// Only in an older journal, whose snapshots were trees of git.
    #[serde(default)]
    pub tree: String,
    /// The name of the base's file.
    pub notes: String,
    /// The branch that the checkout was on, for work that will land there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

impl Tree {
    pub fn base(&self, snapshot: Arc<Snapshot>, furnishings: Option<Furnishings>) -> Result<Base> {
        Ok(Base { snapshot, standing: self.standing()?, furnishings })
    }

    /// `name` is one that no unmeasured attempt has.
    pub fn save(&self, base: &Base, name: &str) -> Result<Footing> {
        let notes = format!("{name}.base");
        let path = self.checkout.scratch.join(&notes);
        fs::write(&path, postcard::to_extend(base, HEADER.to_vec())?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        let worktree = base.furnishings.is_some().then(|| self.dir.clone());
        Ok(Footing { worktree, notes, ..Footing::default() })
    }

    /// `None` if its file has been removed, or a power cut has left only a part of it.
    pub fn load(&self, footing: &Footing) -> Result<Option<Base>> {
        let path = self.checkout.scratch.join(&footing.notes);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if !footing.tree.is_empty() {
            return format_1::base(&self.checkout, footing, &bytes);
        }
        Ok(bytes.strip_prefix(HEADER).and_then(|bytes| postcard::from_bytes(bytes).ok()))
    }

    pub fn forget(&self, footing: &Footing) -> Result<()> {
        files::remove_all(&self.checkout.scratch.join(&footing.notes))
    }

    /// The worktree of this checkout that `base` is of.
    pub fn reopen(&self, dir: &std::path::Path, base: Option<&Base>) -> Self {
        let furnishings = base.and_then(|base| base.furnishings.as_ref());
        let unseen = furnishings.map(Furnishings::paths).unwrap_or_default();
        self.worktree(dir, unseen, base.map(|base| base.snapshot.clone()))
    }
}
