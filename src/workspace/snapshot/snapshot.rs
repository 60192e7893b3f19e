//! A snapshot lists a tree's files at one moment, and can recover the content that they had.

use crate::disk;
use crate::git::Git;
use crate::model::Blob;
use crate::workspace::CancelFlag;
use crate::workspace::blobs::{self, LARGE_FILE};
use crate::workspace::checkout::Checkout;
use crate::workspace::filesystem::{Stat, paths};
use crate::workspace::repo::IndexEntry;
use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;
use tempfile::NamedTempFile;

/// [`Copies::Small`] copies at most this many bytes in all.
const SMALL_COPIES: u64 = 32 << 20;

pub type Files = HashMap<OsString, FileEntry>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub(in crate::workspace) taken: SystemTime,
    /// The snapshots of a tree share this for as long as no file changes.
    pub(in crate::workspace) files: Arc<Files>,
    /// The ignored files and folders.
    pub(in crate::workspace) ignored: Vec<OsString>,
    /// Submodules and other repos inside the tree.
    pub(in crate::workspace) repos: Vec<OsString>,
}

impl Snapshot {
    /// Gives the paths of the files, except for any that are not UTF-8.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().filter_map(|path| path.to_str())
    }

    /// Whether no file has changed between two snapshots of one tree. It may say no although none has.
    pub fn shares_files_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.files, &other.files)
    }

    /// Gives the ignored files and folders.
    pub fn ignored(&self) -> impl Iterator<Item = &OsString> {
        self.ignored.iter()
    }

    /// Gives the stat of the file at the entry's path, if it is known to have the entry's bytes and mode.
    pub(in crate::workspace) fn exact_copy(&self, committed: &IndexEntry) -> Option<Stat> {
        let FileEntry { stat, stored, .. } = self.files.get(committed.path)?;
        let has_bytes = matches!(stored, Some(Stored::Git { id, .. }) if committed.has_id(id));
        (has_bytes && committed.has_mode(stat.mode()?)).then_some(*stat)
    }

    /// Gives the folders that hold a file directly, except for the root.
    pub(in crate::workspace) fn folders(&self) -> HashSet<&OsStr> {
        let files = self.files.keys();
        files
            .filter_map(|path| paths::folders_above(path).next())
            .collect()
    }

    pub(in crate::workspace) fn make_copies(
        &self,
        checkout: &Checkout,
        dir: &Path,
        which: Copies,
        cancel: &CancelFlag,
    ) -> Result<()> {
        let mut files: Vec<_> = self
            .files
            .iter()
            .filter(|(_, entry)| entry.stored.is_none())
            .collect();
        if which == Copies::Small {
            files.sort_by_key(|(_, entry)| entry.stat.size);
            let mut total = 0;
            files.retain(|(_, entry)| {
                total += entry.stat.size;
                entry.stat.size <= LARGE_FILE && total <= SMALL_COPIES
            });
        }
        let folder = checkout.scratch.join("copies");
        disk::make_folder(&folder)?;
        files.into_par_iter().try_for_each(|(path, entry)| {
            let to = entry.copy(checkout);
            if to.exists() {
                return Ok(());
            }
            cancel.check()?;
            // A worktree's link may have been retargeted, so the user's own is copied.
            let is_copied_link = entry.stat.is_link() && entry.original.is_some();
            let root = if is_copied_link { &checkout.root } else { dir };
            let from = root.join(path);
            match copy(&from, entry.stat, &folder, &to) {
                // If such a file changes, its old version is reported as not kept.
                Err(error) if is_out_of_reach(&error) => Ok(()),
                copied => {
                    copied.with_context(|| format!("cannot keep a copy of {}", from.display()))
                }
            }
        })
    }

    /// Stores the content that these files had among the run's blobs. A file whose content cannot
    /// be found gets an id with no blob.
    pub(in crate::workspace) fn recover(
        &self,
        checkout: &Checkout,
        paths: &[&OsStr],
    ) -> Result<HashMap<OsString, Blob>> {
        let entries: Vec<(&OsString, &FileEntry)> = paths
            .iter()
            .filter_map(|&path| self.files.get_key_value(path))
            .collect();
        let ids = entries
            .par_iter()
            .map(|(path, entry)| recover_from_file(checkout, path, entry));
        let mut ids: Vec<Option<String>> = ids.collect::<Result<_>>()?;

        recover_from_git(checkout, &entries, &mut ids)?;

        let mut recovered = HashMap::default();
        for ((path, entry), id) in entries.into_iter().zip(ids) {
            let blob = match id {
                Some(id) => Blob::new(id, entry.stat),
                None => Blob::lost(entry.stat),
            };
            if let Some(blob) = blob {
                recovered.insert(path.clone(), blob);
            }
        }
        Ok(recovered)
    }
}

/// Fills the gaps in `ids`, which has a place for each of `entries`. It runs git once for each
/// repo.
fn recover_from_git(
    checkout: &Checkout,
    entries: &[(&OsString, &FileEntry)],
    ids: &mut [Option<String>],
) -> Result<()> {
    let mut by_repo: HashMap<&OsStr, Vec<(usize, &str)>> = HashMap::default();
    for (position, (_, entry)) in entries.iter().enumerate() {
        if ids[position].is_none()
            && let Some(Stored::Git { repo, id }) = &entry.stored
        {
            by_repo.entry(repo).or_default().push((position, id));
        }
    }
    for (repo, wanted) in by_repo {
        let dir = checkout.root.join(repo);
        if !dir.is_dir() {
            continue;
        }
        let git = Git::at(&dir).marked(&checkout.mark);
        let mut positions = wanted.iter().map(|&(position, _)| position);
        git.read_objects(wanted.iter().map(|&(_, id)| id), |object| {
            if let Some(position) = positions.next()
                && let Some((content, size)) = object
            {
                ids[position] = Some(checkout.blobs.add(content, size)?);
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn is_out_of_reach(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::NotFound | ErrorKind::PermissionDenied
    )
}

/// A file system that can clone a file does so here.
fn copy(path: &Path, stat: Stat, folder: &Path, to: &Path) -> io::Result<()> {
    let mut file = NamedTempFile::new_in(folder)?;
    match stat.is_link() {
        true => io::copy(&mut blobs::content(path, stat)?, file.as_file_mut())?,
        false => io::copy(&mut File::open(path)?, file.as_file_mut())?,
    };
    file.persist(to)?;
    Ok(())
}

fn recover_from_file(
    checkout: &Checkout,
    path: &OsStr,
    entry: &FileEntry,
) -> Result<Option<String>> {
    let copy = match &entry.stored {
        Some(Stored::File(file)) => file.clone(),
        _ => entry.copy(checkout),
    };
    if let Some(blob) = checkout.blobs.take(&copy)? {
        return Ok(Some(blob.id));
    }
    let original = checkout.root.join(path);
    let is_untouched = || entry.original.is_some() && Stat::at(&original) == entry.original;
    let blob = if is_untouched() {
        checkout.blobs.take(&original)?
    } else {
        None
    };
    Ok(blob.filter(|_| is_untouched()).map(|blob| blob.id))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileEntry {
    pub stat: Stat,
    /// In a worktree, this is the stat of the checkout's file that was copied.
    pub original: Option<Stat>,
    pub stored: Option<Stored>,
}

/// A place that holds a file's exact bytes already, so that flow needs no copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stored {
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

    /// Gives the path of the file's copy. It is named after the version, so a run's steps share it.
    pub(in crate::workspace) fn copy(&self, checkout: &Checkout) -> PathBuf {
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

/// Says which files are copied before a step starts, among those that git has no exact copy of.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Copies {
    /// A writer in place needs all of them copied, since it may destroy any.
    All,
    /// Only small files are copied, which is enough to merge and undo edits of text.
    Small,
}
