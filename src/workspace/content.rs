//! The identity of a tree's files. Two trees with the same content have the same digest, wherever
//! they lie and whatever their files' times.

use super::blobs::{self, LARGE_FILE, blob_id};
use super::filesystem::Stat;
use super::snapshot::{FileEntry, Stored};
use super::{Snapshot, Tree};
use crate::model::{Blob, Change, FileMode};
use rayon::prelude::*;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, PoisonError};

/// The version of each file in a tree, by path.
#[derive(Clone, Default)]
pub struct Content(Arc<BTreeMap<OsString, Version>>);

#[derive(Clone, PartialEq)]
struct Version {
    mode: FileMode,
    id: String,
}

impl Content {
    pub fn of(tree: &Tree, snapshot: &Snapshot) -> Self {
        let files: Vec<_> = snapshot.files.iter().collect();
        let version = |(path, entry): (&OsString, &FileEntry)| {
            let mode = entry.stat.mode()?;
            let id = identify(tree, path, entry);
            Some((path.clone(), Version { mode, id }))
        };
        Self(Arc::new(
            files.into_par_iter().filter_map(version).collect(),
        ))
    }

    /// Makes this the content that replaying `changes` onto the tree would give.
    pub fn apply(&mut self, changes: &[Change]) {
        for change in changes {
            let versions = Arc::make_mut(&mut self.0);
            let found = versions.remove(OsStr::new(&change.path));
            let after = change.after.as_ref().map(Version::from);
            let is_plain = found == after || found == change.before.as_ref().map(Version::from);
            let version = match found {
                // A merge gives a version that depends on both sides.
                Some(found) if !is_plain => Some(Version {
                    id: format!("{}+{}", found.id, after.map(|it| it.id).unwrap_or_default()),
                    ..found
                }),
                _ => after,
            };
            versions.extend(version.map(|version| (change.path.clone().into(), version)));
        }
    }

    /// Gives each file's path, and the id that git would give it.
    pub fn ids(&self) -> impl Iterator<Item = (&OsStr, &str)> {
        self.0
            .iter()
            .map(|(path, version)| (path.as_os_str(), version.id.as_str()))
    }

    pub fn digest(&self) -> String {
        let mut listing = Vec::new();
        for (path, Version { mode, id }) in self.0.iter() {
            for field in [mode.octal().as_bytes(), id.as_bytes(), path.as_bytes()] {
                listing.extend_from_slice(field);
                listing.push(0);
            }
        }
        blob_id(&listing)
    }

    /// The paths at which the two differ.
    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        let paths = self.0.keys().chain(other.0.keys());
        let differing = paths.filter(|path| self.0.get(*path) != other.0.get(*path));
        differing.map(|path| path.display().to_string()).collect()
    }
}

impl From<&Blob> for Version {
    fn from(blob: &Blob) -> Self {
        Self {
            mode: blob.mode,
            id: blob.id.clone(),
        }
    }
}

/// Gives the id that git would give a file. One that is large or unreadable is known by its stat
/// instead, which at worst makes two equal trees look different.
fn identify(tree: &Tree, path: &OsStr, entry: &FileEntry) -> String {
    if let Some(Stored::Git { id, .. }) = &entry.stored {
        return id.clone();
    }
    let stat = entry.original.unwrap_or(entry.stat);
    let by_stat = |Stat { inode, changed, .. }| format!("{inode}-{changed}");
    if stat.size > LARGE_FILE {
        return by_stat(stat);
    }
    let known = &tree.checkout.file_ids;
    let known = || known.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(id) = known().get(&stat) {
        return id.clone();
    }
    let id = blobs::content(&tree.dir.join(path), entry.stat)
        .and_then(|content| blobs::identify(content, entry.stat.size, &mut io::sink()))
        .unwrap_or_else(|_| by_stat(stat));
    known().insert(stat, id.clone());
    id
}
