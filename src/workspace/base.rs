//! What an attempt's changes are measured from. It is on disk, so that they can be after a crash too.

use super::repo::Standing;
use super::worktree::Furnishings;
use super::{Snapshot, Tree, format_1};
use crate::disk;
use crate::model::Placement;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::ErrorKind;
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

impl Tree {
    pub fn base(&self, snapshot: Arc<Snapshot>, furnishings: Option<Furnishings>) -> Result<Base> {
        Ok(Base {
            snapshot,
            standing: self.standing()?,
            furnishings,
        })
    }

    /// `name` is one that no unmeasured attempt has.
    pub fn save(&self, base: &Base, name: &str) -> Result<Placement> {
        let notes = format!("{name}.base");
        let path = self.checkout.scratch.join(&notes);
        fs::write(&path, postcard::to_extend(base, HEADER.to_vec())?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        let worktree = base.furnishings.is_some().then(|| self.dir.clone());
        Ok(Placement {
            worktree,
            notes,
            ..Placement::default()
        })
    }

    /// `None` if its file has been removed, or a power cut has left only a part of it.
    pub fn load(&self, placement: &Placement) -> Result<Option<Base>> {
        let path = self.checkout.scratch.join(&placement.notes);
        let bytes = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if !placement.tree.is_empty() {
            return format_1::base(&self.checkout, placement, &bytes);
        }
        Ok(bytes
            .strip_prefix(HEADER)
            .and_then(|bytes| postcard::from_bytes(bytes).ok()))
    }

    pub fn forget(&self, placement: &Placement) -> Result<()> {
        disk::remove_all(&self.checkout.scratch.join(&placement.notes))
    }

    /// The worktree of this checkout that `base` is of.
    pub fn reopen(&self, dir: &std::path::Path, base: Option<&Base>) -> Self {
        let furnishings = base.and_then(|base| base.furnishings.as_ref());
        let unseen = furnishings.map(Furnishings::paths).unwrap_or_default();
        self.worktree(dir, unseen, base.map(|base| base.snapshot.clone()))
    }
}
