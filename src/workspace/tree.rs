//! A folder whose changes are measured: the user's checkout, or a worktree.

use super::checkout::Checkout;
use super::file_entry::FileEntry;
use super::index::Index;
use super::listing::Listing;
use super::path_set::PathSet;
use super::standing::Standing;
use super::stat::Stat;
use super::worktree::Provisions;
use super::{Base, Blobs, CancelFlag, Copies, Snapshot, files, format_1, paths};
use crate::disk;
use crate::git::{self, Git};
use crate::model::{Change, Placement};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

/// The first bytes of a base's file, with the version of its format.
const BASE_HEADER: &[u8] = b"flow base 1\n";

#[derive(Clone)]
pub struct Tree {
    pub(super) checkout: Arc<Checkout>,
    pub dir: PathBuf,
    /// Paths that are never changes, such as a worktree's dependencies.
    pub(super) unseen: Vec<OsString>,
    /// In a worktree, what was ignored in the tree that it was made from.
    pub(super) ignored_by_user: Arc<PathSet>,
    memory: Arc<Mutex<Memory>>,
}

/// What spares the next snapshot from asking git about files that have not changed.
#[derive(Default)]
struct Memory {
    latest: Option<Arc<Snapshot>>,
    /// By their repos' folders.
    indexes: HashMap<OsString, Index>,
}

impl Tree {
    /// The user's checkout at `root`.
    pub fn open(root: &Path, scratch: &Path, blobs: Blobs, mark: &str) -> Result<Self> {
        let checkout = Checkout::open(root, scratch, blobs, mark)?;
        Ok(Self::new(Arc::new(checkout), root, Vec::new()))
    }

    pub(super) fn new(checkout: Arc<Checkout>, dir: &Path, mut unseen: Vec<OsString>) -> Self {
        // A home folder may be a repo, and then holds the worktrees.
        let cache = crate::model::cache_folder().ok();
        unseen.extend(
            cache
                .as_deref()
                .and_then(|cache| cache.strip_prefix(dir).ok())
                .map(Into::into),
        );
        Self {
            checkout,
            dir: dir.into(),
            unseen,
            ignored_by_user: Arc::default(),
            memory: Arc::default(),
        }
    }

    /// A worktree of the same checkout, as it was at `snapshot`.
    pub(super) fn worktree(
        &self,
        dir: &Path,
        unseen: Vec<OsString>,
        snapshot: Option<Arc<Snapshot>>,
    ) -> Self {
        let mut tree = Self::new(self.checkout.clone(), dir, unseen);
        tree.ignored_by_user = Arc::new(
            snapshot
                .iter()
                .flat_map(|snapshot| &snapshot.ignored)
                .collect(),
        );
        tree.hold().latest = snapshot;
        tree
    }

    pub fn is_checkout(&self) -> bool {
        self.dir == self.checkout.root
    }

    fn hold(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn snapshot(&self) -> Result<Arc<Snapshot>> {
        let memory = &mut *self.hold();
        let taken = SystemTime::now();
        let (listing, own_index) = rayon::join(
            || Listing::of(&self.checkout, &self.dir, &self.unseen),
            || self.read_index(&mut memory.indexes, OsStr::new("")),
        );
        own_index?;
        let mut listing = listing?;
        listing.hide_installed(&self.dir, |path| match memory.indexes.get(OsStr::new("")) {
            Some(index) => index.files.contains_key(path),
            None => memory
                .latest
                .as_ref()
                .is_some_and(|latest| latest.files.contains_key(path)),
        });
        for repo in &listing.repos {
            // A repo inside the tree may be broken, and then its files are copied as untracked ones
            // are.
            _ = self.read_index(&mut memory.indexes, repo);
        }
        memory
            .indexes
            .retain(|folder, _| folder.is_empty() || listing.repos.contains(folder));

        let mut tracked: Vec<OsString> = Vec::new();
        for (folder, index) in &memory.indexes {
            tracked.extend(index.files.keys().map(|path| paths::join(folder, path)));
            listing.repos.extend(
                index
                    .submodules
                    .iter()
                    .map(|path| paths::join(folder, path)),
            );
        }
        if !self.is_checkout() {
            tracked.extend(
                memory
                    .latest
                    .iter()
                    .flat_map(|latest| latest.files.keys().cloned()),
            );
        }
        let stats = self.stat_all(listing.files, tracked.iter());
        let entry = |(path, stat): (OsString, Stat)| {
            let known = memory
                .latest
                .as_ref()
                .and_then(|latest| latest.files.get(&path));
            let entry = known
                .filter(|known| known.stat == stat)
                .cloned()
                .unwrap_or_else(|| FileEntry::new(stat));
            (path, entry)
        };
        let mut files: HashMap<OsString, FileEntry> = stats.into_iter().map(entry).collect();
        Stat::outwait(files.values().map(|entry| entry.stat));
        for (folder, index) in &memory.indexes {
            vouch(index, folder, &mut files)?;
        }
        listing.repos.sort();
        listing.repos.dedup();
        listing.ignored.retain(|path| !files.contains_key(path));
        if !self.is_checkout() {
            listing.ignored = self.ignored_only(listing.ignored, &files.keys().collect());
        }
        let snapshot = Snapshot {
            taken,
            files,
            ignored: listing.ignored,
            repos: listing.repos,
        };
        Ok(memory.latest.insert(Arc::new(snapshot)).clone())
    }

    /// A worktree's own index is the agent's to change, so it says nothing.
    fn read_index(&self, indexes: &mut HashMap<OsString, Index>, folder: &OsStr) -> Result<()> {
        if self.is_checkout() && !indexes.get(folder).is_some_and(Index::is_current) {
            indexes.remove(folder);
            if let Some(repo) = self.checkout.repo_at(Path::new(folder))? {
                indexes.insert(folder.into(), Index::read(repo)?);
            }
        }
        Ok(())
    }

    /// The files that are there, of those `listed` and of the `known` ones, which a rule may
    /// ignore.
    pub(super) fn stat_all<'a>(
        &self,
        listed: Vec<OsString>,
        known: impl Iterator<Item = &'a OsString>,
    ) -> Vec<(OsString, Stat)> {
        let is_listed: HashSet<&OsString> = listed.iter().collect();
        let unlisted: HashSet<&OsString> = known.filter(|path| !is_listed.contains(path)).collect();
        // Where case makes no difference, a renamed file can still be reached by its old name.
        let renamed: HashSet<OsString> = match unlisted.is_empty() {
            true => HashSet::new(),
            false => listed
                .iter()
                .map(|path| path.to_ascii_lowercase())
                .collect(),
        };
        let is_reached = |path: &&OsString| {
            files::file_above(&self.dir, &self.dir.join(path)).is_none()
                && !renamed.contains(&path.to_ascii_lowercase())
        };
        let unlisted: Vec<OsString> = unlisted.into_iter().filter(is_reached).cloned().collect();
        let stat = |path: OsString| {
            let stat = Stat::at(&self.dir.join(&path)).filter(|stat| stat.mode().is_some())?;
            Some((path, stat))
        };
        listed
            .into_par_iter()
            .chain(unlisted)
            .with_min_len(256)
            .filter_map(stat)
            .collect()
    }

    /// An ignored folder may hold tracked `files`. It then stands for the others in it.
    pub(super) fn ignored_only(
        &self,
        mut pending: Vec<OsString>,
        files: &PathSet,
    ) -> Vec<OsString> {
        let mut ignored = Vec::new();
        while let Some(path) = pending.pop() {
            if files.has_any_below(&path) && files::is_folder(&self.dir.join(&path)) {
                let inner = files::entries(&self.dir.join(&path)).into_iter().flatten();
                pending.extend(
                    inner
                        .filter(|(name, _)| name != ".git")
                        .map(|(name, _)| paths::join(&path, &name)),
                );
            } else if !files.contains(&path) {
                ignored.push(path);
            }
        }
        ignored
    }

    /// git carries no empty folder, so in a worktree those go that the checkout has not got.
    pub fn remove_empty_folders(&self, ignored: &[OsString]) {
        self.remove_empty_below(
            OsStr::new(""),
            &ignored.iter().chain(&self.unseen).collect(),
        );
    }

    fn remove_empty_below(&self, folder: &OsStr, ignored: &PathSet) {
        let inner = std::fs::read_dir(self.dir.join(folder))
            .into_iter()
            .flatten()
            .flatten();
        for entry in inner.filter(|entry| {
            entry.file_name() != ".git" && entry.file_type().is_ok_and(|kind| kind.is_dir())
        }) {
            let path = paths::join(folder, &entry.file_name());
            if !ignored.contains(&path) {
                self.remove_empty_below(&path, ignored);
                if !self.checkout.root.join(&path).is_dir() {
                    // This fails for one that holds anything.
                    _ = std::fs::remove_dir(entry.path());
                }
            }
        }
    }

    pub fn make_copies(
        &self,
        snapshot: &Snapshot,
        which: Copies,
        cancel: &CancelFlag,
    ) -> Result<()> {
        snapshot.make_copies(&self.checkout, &self.dir, which, cancel)
    }

    pub(super) fn standing(&self) -> Result<Option<Standing>> {
        let git = Git::at(&self.dir).marked(&self.checkout.mark);
        git::is_repo(&self.dir)
            .then(|| Standing::of(&git))
            .transpose()
    }

    /// The branch that the checkout is on, if it is a repo.
    pub fn branch(&self) -> Result<Option<String>> {
        self.checkout
            .repo
            .as_ref()
            .map(|repo| repo.branch())
            .transpose()
    }

    /// A path that is gone has changed when its folder last did.
    pub fn has_changed_since(&self, path: &str, moment: jiff::Timestamp) -> bool {
        let found = self.dir.join(path).ancestors().find_map(Stat::at);
        found.is_some_and(|found| i128::from(found.changed) > moment.as_nanosecond())
    }

    pub fn base(&self, snapshot: Arc<Snapshot>, provisions: Option<Provisions>) -> Result<Base> {
        Ok(Base {
            snapshot,
            standing: self.standing()?,
            provisions,
        })
    }

    /// `name` is one that no unmeasured attempt has.
    pub fn save(&self, base: &Base, name: &str) -> Result<Placement> {
        let notes = format!("{name}.base");
        let path = self.checkout.scratch.join(&notes);
        fs::write(&path, postcard::to_extend(base, BASE_HEADER.to_vec())?)
            .with_context(|| format!("cannot write {}", path.display()))?;
        let worktree = base.provisions.is_some().then(|| self.dir.clone());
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
            .strip_prefix(BASE_HEADER)
            .and_then(|bytes| postcard::from_bytes(bytes).ok()))
    }

    pub fn forget(&self, placement: &Placement) -> Result<()> {
        disk::remove_all(&self.checkout.scratch.join(&placement.notes))
    }

    /// The worktree of this checkout that `base` is of.
    pub fn reopen(&self, dir: &Path, base: Option<&Base>) -> Self {
        let provisions = base.and_then(|base| base.provisions.as_ref());
        let unseen = provisions.map(Provisions::paths).unwrap_or_default();
        self.worktree(dir, unseen, base.map(|base| base.snapshot.clone()))
    }

    /// Brings earlier work back into a worktree. Gives the paths whose lines someone else has since
    /// changed.
    pub fn replay(&self, changes: &[Change]) -> Result<Vec<String>> {
        let blobs = &self.checkout.blobs;
        let fit = blobs.fit(&self.dir, changes, &CancelFlag::default())?;
        blobs
            .apply(&self.dir, &fit.changes)
            .context("cannot bring earlier work into the worktree")?;
        Ok(fit.conflicts)
    }
}

fn vouch(index: &Index, folder: &OsStr, files: &mut HashMap<OsString, FileEntry>) -> Result<()> {
    let unstored = files.iter().filter(|(_, entry)| entry.stored.is_none());
    let inside = unstored.filter_map(|(path, entry)| {
        Some((
            Path::new(path).strip_prefix(folder).ok()?.as_os_str(),
            entry.stat,
        ))
    });
    for (path, stored) in index.vouch(folder, &inside.collect::<Vec<_>>())? {
        files
            .entry(paths::join(folder, &path))
            .and_modify(|entry| entry.stored = Some(stored));
    }
    Ok(())
}
