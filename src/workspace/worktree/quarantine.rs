//! Keeps what a step has done to the checkout's ignored files out of the trees in which checks run.
//!
//! A step that works in the checkout can install a package or patch one. So a check tree is filled
//! before the step begins, and afterwards it keeps its own copy of each file that the step has
//! changed.

use super::caches::{Caches, is_litter};
use super::dependencies::{files_changed_since, is_dependency};
use super::{Provisions, Slot};
use crate::workspace::Snapshot;
use crate::workspace::filesystem::{PathSet, Stat, files};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

/// The first bytes of a stored quarantine, with the version of its format.
const HEADER: &[u8] = b"flow quarantine 1\n";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Quarantine {
    /// The ignored paths that steps have made.
    made: Vec<OsString>,
    /// The ignored files and folders that steps have changed, each with a time before the change.
    changed: Vec<(PathBuf, i64)>,
    /// When the first step began in the checkout.
    began_at: Option<i64>,
    /// When a check tree was last filled ahead of a step.
    filled_at: i64,
    /// How the checkout stood before the step that is at work, or that a crash has cut short.
    before: Option<Before>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Before {
    /// The ignored paths, and the untracked ones, which a step may come to ignore.
    present: Vec<OsString>,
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
        present: Vec<OsString>,
        copied: &[PathBuf],
    ) -> Result<()> {
        self.save_copies(slot, copied)?;
        self.filled_at = slot.stamp()?;
        self.began_at.get_or_insert(self.filled_at);
        self.before = Some(Before {
            present,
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
        let known: PathSet = before.present.iter().collect();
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

    /// The files that have been created in the ignored `folders` since the first step began.
    pub fn made_inside(&self, root: &Path, folders: &[String]) -> Vec<String> {
        let Some(began_at) = self.began_at else {
            return Vec::new();
        };
        let began = UNIX_EPOCH + Duration::from_nanos(began_at.unsigned_abs());
        let is_new = |file: &PathBuf| {
            let created = file.symlink_metadata().and_then(|file| file.created());
            created.is_ok_and(|created| created > began)
        };
        let made = self.made();
        let folders = folders
            .iter()
            .filter(|folder| !made.covers(folder.as_ref()));
        let folders = folders.map(|folder| root.join(folder));
        let folders = folders.filter(|folder| files::is_folder(folder));
        let files = folders.flat_map(|folder| files_changed_since(&folder, began_at));
        let named = |file: PathBuf| Some(file.strip_prefix(root).ok()?.to_str()?.to_owned());
        files.filter(is_new).filter_map(named).collect()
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

    /// Says where the user's version of an ignored file or folder is copied from, and up to what time.
    pub(super) fn original(&self, path: &Path, slot: &Slot) -> (PathBuf, Option<Cutoff>) {
        let Some(&(_, time)) = self.changed.iter().find(|(changed, _)| changed == path) else {
            return (path.into(), None);
        };
        let has_copies = slot.stamped_at() == Some(self.filled_at);
        let saved = slot.saved_copy(path);
        match has_copies && saved.exists() {
            true => (saved, None),
            false => (path.into(), Some(Cutoff { time, has_copies })),
        }
    }

    /// Saves a copy of each single file beside the tree, since a check may change the one inside.
    fn save_copies(&self, slot: &Slot, originals: &[PathBuf]) -> Result<()> {
        let is_changed = |path: &PathBuf| self.changed.iter().any(|(changed, _)| changed == path);
        let is_own_slot = slot.stamped_at() == Some(self.filled_at);
        let still_needed = self.changed.iter().filter(|_| is_own_slot);
        slot.remove_saved_copies(still_needed.map(|(path, _)| path.as_path()))?;
        for original in originals
            .iter()
            .filter(|it| it.is_file() && !is_changed(it))
        {
            let saved = slot.saved_copy(original);
            let save = || {
                files::make_parent(&saved)?;
                fs::copy(original, &saved)?;
                File::open(&saved)?.set_modified(original.metadata()?.modified()?)
            };
            save().with_context(|| format!("cannot keep a copy of {}", original.display()))?;
        }
        Ok(())
    }
}
