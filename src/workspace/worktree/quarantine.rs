//! Keeps what a step has done to the checkout's ignored files out of the trees in which checks run.
//!
//! A step that works in the checkout can install a package or patch one. So a check tree is filled
//! before the step begins, and afterwards it keeps its own copy of each file that the step has
//! changed.

use super::caches::{Caches, is_litter};
use super::dependencies::{files_changed_since, is_dependency};
use super::{Provisions, Slot};
use crate::workspace::Snapshot;
use crate::workspace::filesystem::{PathSet, Stat};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The first bytes of a stored quarantine, with the version of its format.
const HEADER: &[u8] = b"flow quarantine 1\n";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Quarantine {
    /// The ignored paths that steps have made.
    made: Vec<OsString>,
    /// The ignored files and folders that steps have changed, each with a time before the change.
    changed: Vec<(PathBuf, i64)>,
    /// When a check tree was last filled ahead of a step.
    filled_at: i64,
    /// How the checkout stood before the step that is at work, or that a crash has cut short.
    before: Option<Before>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Before {
    ignored: Vec<OsString>,
    /// The files and folders that the check tree has a copy of.
    copied: Vec<PathBuf>,
    caches: Vec<String>,
}

/// The time after which the changes in one ignored file or folder are not copied.
#[derive(Clone, Copy)]
pub(super) struct Cutoff {
    time: i64,
    /// Whether the tree's copies that are older than `time` are those of the user's files.
    has_copies: bool,
}

impl Cutoff {
    pub fn excludes(self, original: Stat) -> bool {
        original.changed > self.time
    }

    pub fn keeps(self, copy: Stat) -> bool {
        self.has_copies && copy.changed <= self.time
    }
}

impl Quarantine {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let bytes = bytes
            .strip_prefix(HEADER)
            .context("its format is unknown")?;
        Ok(postcard::from_bytes(bytes)?)
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        Ok(postcard::to_extend(self, HEADER.to_vec())?)
    }

    pub fn is_empty(&self) -> bool {
        self.made.is_empty() && self.changed.is_empty()
    }

    /// Whether [`Self::end_step`] is still to be called.
    pub fn is_open(&self) -> bool {
        self.before.is_some()
    }

    /// Notes how the checkout stands before a step begins. The check tree in `slot` has just got its
    /// `provisions`, with copies of the files and folders in `copied`.
    pub(super) fn begin_step(
        &mut self,
        slot: &Slot,
        provisions: &Provisions,
        ignored: &[OsString],
        copied: &[PathBuf],
    ) -> Result<()> {
        self.filled_at = slot.stamp()?;
        self.before = Some(Before {
            ignored: ignored.into(),
            copied: copied.into(),
            caches: provisions.caches.clone(),
        });
        Ok(())
    }

    /// Adds what has been made or changed since [`Self::begin_step`].
    pub fn end_step(&mut self, root: &Path, checkout: &Snapshot) {
        let Some(before) = self.before.take() else {
            return;
        };
        let known: PathSet = before.ignored.iter().collect();
        let caches = Caches::new(&before.caches);
        let is_new = |path: &&OsString| {
            let is_known = known.covers(path) || known.has_any_below(path);
            let is_flows = Path::new(path).starts_with(crate::model::FOLDER);
            !is_known && !is_flows && !is_litter(path) && !caches.include(path)
        };
        self.made
            .extend(checkout.ignored.iter().filter(is_new).cloned());
        self.made
            .retain(|path| Stat::at(&root.join(path)).is_some());
        for path in before.copied {
            let is_known = self.changed.iter().any(|(known, _)| *known == path);
            if !is_known && !files_changed_since(&path, self.filled_at).is_empty() {
                self.changed.push((path, self.filled_at));
            }
        }
    }

    /// The ignored paths that steps have made, except for dependencies.
    pub fn made_files(&self, root: &Path) -> Vec<String> {
        let files = self.made.iter().filter(|path| !is_dependency(root, path));
        files.map(|path| path.display().to_string()).collect()
    }

    /// Whether steps have changed an ignored file that the user had before.
    pub fn has_changed_files(&self) -> bool {
        !self.changed.is_empty()
    }

    pub fn has_changed_dependencies(&self, root: &Path) -> bool {
        let changed = self.changed.iter().map(|(path, _)| path.as_os_str());
        let made = self.made.iter().map(OsString::as_os_str);
        made.chain(changed).any(|path| {
            let inside = Path::new(path).strip_prefix(root);
            is_dependency(root, inside.map_or(path, Path::as_os_str))
        })
    }

    /// The time before the earliest change.
    pub(super) fn since(&self) -> i64 {
        let times = self.changed.iter().map(|&(_, time)| time);
        times.min().unwrap_or(self.filled_at)
    }

    pub(super) fn made(&self) -> PathSet {
        self.made.iter().collect()
    }

    pub(super) fn cutoff(&self, original: &Path, slot: &Slot) -> Option<Cutoff> {
        let &(_, time) = self.changed.iter().find(|(path, _)| path == original)?;
        Some(Cutoff {
            time,
            has_copies: slot.stamped_at() == Some(self.filled_at),
        })
    }
}
