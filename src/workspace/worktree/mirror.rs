//! Makes files and folders of a worktree the same as the user's, and copies only what differs.
//!
//! A file that is replaced gets the current time, and every other keeps its own. Otherwise a build
//! tool would take a rejected attempt's output for up to date, or build everything again.

use super::WorktreeSource;
use super::caches::is_litter;
use super::dependencies::{is_cache_inside, may_name_its_place};
use super::file_pair::{CopyKind, FilePair};
use super::quarantine::Cutoff;
use super::retarget::Retarget;
use crate::disk::{self, remove_all};
use crate::workspace::filesystem::{OpenFolder, PathSet, Stat, files, hash};
use crate::workspace::snapshot::{FileEntry, scan};
use crate::workspace::{CancelFlag, Snapshot, Tree};
use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

pub(super) struct Mirror<'a> {
    /// For each file that matched its copy last time, this has a hash of the two stats.
    known: HashSet<u64>,
    confirmed: Mutex<Vec<u64>>,
    /// The stat of the newest copy that this mirror has made or compared.
    newest: Mutex<Option<Stat>>,
    /// The bytes of the ignored files that it has been through.
    ignored_size: AtomicU64,
    started: SystemTime,
    retarget: &'a Retarget,
    cancel: &'a CancelFlag,
}

impl<'a> Mirror<'a> {
    pub fn new(known: HashSet<u64>, retarget: &'a Retarget, cancel: &'a CancelFlag) -> Self {
        Self {
            known,
            confirmed: Mutex::default(),
            newest: Mutex::default(),
            ignored_size: AtomicU64::new(0),
            started: SystemTime::now(),
            retarget,
            cancel,
        }
    }

    pub fn ignored_size(&self) -> u64 {
        self.ignored_size.load(Ordering::Relaxed)
    }

    /// Gives the hashes of the pairs that the next mirror need not compare.
    pub fn finish(self) -> Vec<u64> {
        let newest = *lock(&self.newest);
        Stat::wait_until_settled(newest.into_iter());
        std::mem::take(&mut lock(&self.confirmed))
    }

    /// Copies the files that are neither ignored nor `left_out`. Gives the worktree's snapshot.
    pub fn source(
        &self,
        source: &WorktreeSource,
        dir: &Path,
        left_out: &PathSet,
    ) -> Result<Snapshot> {
        let mut entries = scan::in_inode_order(&source.files.files);
        entries.retain(|(path, _)| !left_out.contains(path));
        for folder in source.files.folders() {
            let folder = dir.join(folder);
            disk::make_folder(&folder)?;
        }
        let worktree = OpenFolder::at(dir)?;
        let copy = |(path, entry): (&OsString, &FileEntry)| {
            self.cancel.check()?;
            let found = worktree.stat(path);
            let copied = match found.filter(|&found| self.confirms(entry.stat, found)) {
                Some(found) => Some(entry_of_copy(&source.tree, entry, found)),
                None => self.source_file(&source.tree, path, entry, dir, found)?,
            };
            anyhow::Ok(copied.map(|entry| (path.clone(), entry)))
        };
        let files = entries
            .into_par_iter()
            .with_min_len(64)
            .map(copy)
            .filter_map(Result::transpose);
        let files: HashMap<OsString, FileEntry> = files.collect::<Result<_>>()?;
        Ok(Snapshot {
            taken: SystemTime::now(),
            files: Arc::new(files),
            ignored: Vec::new(),
            repos: source.files.repos.clone(),
        })
    }

    /// Gives the copy's entry, or `None` if the file cannot be had.
    fn source_file(
        &self,
        source: &Tree,
        path: &OsStr,
        entry: &FileEntry,
        dir: &Path,
        found: Option<Stat>,
    ) -> Result<Option<FileEntry>> {
        let from = source.dir.join(path);
        let to = dir.join(path);
        let pair = FilePair {
            from: &from,
            stat: entry.stat,
            to: &to,
            found,
            kind: CopyKind::Source,
        };
        let copied = self.write(&pair);
        // The file has just been deleted, or it is untracked and the user cannot read it either.
        if let Err(error) = &copied
            && is_out_of_reach(error, &from, entry)
        {
            remove_all(&to)?;
            return Ok(None);
        }
        let (stat, _) =
            copied.with_context(|| format!("cannot copy {} into the worktree", from.display()))?;

        let is_as_listed = Stat::at(&from) == Some(entry.stat);
        Ok(Some(if is_as_listed {
            entry_of_copy(source, entry, stat)
        } else {
            FileEntry::new(stat)
        }))
    }

    /// Copies an ignored file or folder, and says whether the worktree's copy had to change.
    pub fn ignored(
        &self,
        from: &Path,
        to: &Path,
        kind: CopyKind,
        cutoff: Option<Cutoff>,
    ) -> Result<bool> {
        let Some(stat) = Stat::at(from) else {
            return remove_all(to).map(|()| true);
        };
        files::make_parent(to).with_context(|| format!("cannot write {}", to.display()))?;
        let pair = FilePair {
            from,
            stat,
            to,
            found: Stat::at(to),
            kind,
        };
        self.entry(&pair, cutoff)
    }

    fn entry(&self, pair: &FilePair, cutoff: Option<Cutoff>) -> Result<bool> {
        self.cancel.check()?;
        let is_excluded = cutoff.is_some_and(|cutoff| cutoff.excludes(pair.stat));
        if pair.stat.is_folder() {
            let has_changed = self.folder(pair, cutoff)?;
            if is_excluded {
                // This fails for a folder that is not empty. Python could import one that is.
                _ = fs::remove_dir(pair.to);
            }
            return Ok(has_changed);
        }
        if is_excluded {
            return remove_unless_kept(pair.to, cutoff).map(|()| true);
        }
        // A socket or a pipe is not copied.
        if pair.stat.mode().is_none() {
            return remove_all(pair.to).map(|()| false);
        }
        self.ignored_size
            .fetch_add(pair.stat.size, Ordering::Relaxed);
        let is_confirmed = |found| self.confirms(pair.stat, found);
        if pair.found.is_some_and(is_confirmed) {
            return Ok(false);
        }
        match self.write(pair) {
            Err(_) if Stat::at(pair.from).is_none() => remove_all(pair.to).map(|()| true),
            copied => Ok(copied
                .with_context(|| format!("cannot copy {}", pair.from.display()))?
                .1),
        }
    }

    fn folder(&self, pair: &FilePair, cutoff: Option<Cutoff>) -> Result<bool> {
        let FilePair { from, to, kind, .. } = *pair;
        let mut wanted =
            files::entries(from).with_context(|| format!("cannot read {}", from.display()))?;
        wanted.retain(|(name, _)| !is_cache_inside(from, name));
        let mut present = open_folder(to, pair.found)
            .with_context(|| format!("cannot write in {}", to.display()))?;
        let wanted: Vec<_> = wanted
            .into_iter()
            .map(|(name, stat)| (present.remove(&name), name, stat))
            .collect();
        let has_extras = present
            .keys()
            .any(|name| !is_litter(name) && !is_cache_inside(from, name));
        for name in present.keys() {
            remove_unless_kept(&to.join(name), cutoff)?;
        }

        let is_retargeted = kind == CopyKind::Retargeted || may_name_its_place(from);
        let copy = |(found, name, stat): (Option<Stat>, OsString, Stat)| {
            let kind = if is_retargeted && !stat.is_folder() {
                CopyKind::Retargeted
            } else {
                CopyKind::Installed
            };
            let pair = FilePair {
                from: &from.join(&name),
                stat,
                to: &to.join(&name),
                found,
                kind,
            };
            let has_changed = self.entry(&pair, cutoff)?;
            anyhow::Ok(has_changed && !is_litter(&name))
        };
        let has_changed = wanted
            .into_par_iter()
            .map(copy)
            .try_reduce(|| false, |one, other| Ok(one || other))?;
        Ok(has_changed || has_extras)
    }

    /// Whether a file and its copy are as they were when they were last the same.
    fn confirms(&self, original: Stat, copy: Stat) -> bool {
        let both = hash((original, copy));
        let is_known = self.known.contains(&both);
        if is_known {
            lock(&self.confirmed).push(both);
        }
        is_known
    }

    /// Brings the copy up to date. Gives its stat, and whether it had to be written.
    fn write(&self, pair: &FilePair) -> io::Result<(Stat, bool)> {
        let is_written = pair.write(self.retarget)?;
        let copy = Stat::from(pair.to.symlink_metadata()?);
        // A very new file could be written again and keep its time, so it is compared next time
        // too.
        if pair.stat.is_settled_by(self.started) {
            lock(&self.confirmed).push(hash((pair.stat, copy)));
        }
        let mut newest = lock(&self.newest);
        if newest.is_none_or(|newest| newest.changed <= copy.changed) {
            *newest = Some(copy);
        }
        Ok((copy, is_written))
    }
}

/// Removes a file or folder, except for the copies that were made before the `cutoff`.
fn remove_unless_kept(path: &Path, cutoff: Option<Cutoff>) -> Result<()> {
    match (cutoff, Stat::at(path)) {
        (Some(_), Some(found)) if found.is_folder() => {
            for name in files::names(path) {
                remove_unless_kept(&path.join(name), cutoff)?;
            }
            // This fails for a folder that is not empty.
            _ = fs::remove_dir(path);
            Ok(())
        }
        (Some(cutoff), Some(found)) if cutoff.keeps(found) => Ok(()),
        _ => remove_all(path),
    }
}

fn entry_of_copy(source: &Tree, entry: &FileEntry, stat: Stat) -> FileEntry {
    let mut copy = FileEntry {
        stat,
        ..entry.clone()
    };
    if source.is_checkout() {
        copy.original = Some(entry.stat);
    }
    copy
}

/// Makes `path` a folder that can be written in. Gives what it holds.
fn open_folder(path: &Path, found: Option<Stat>) -> io::Result<HashMap<OsString, Stat>> {
    if let Some(folder) = found.filter(|found| found.is_folder()) {
        files::unlock(path, folder)?;
        return Ok(files::entries(path)?.into_iter().collect());
    }
    if found.is_some() {
        fs::remove_file(path)?;
    }
    fs::create_dir(path).map(|()| HashMap::default())
}

fn is_out_of_reach(error: &io::Error, from: &Path, entry: &FileEntry) -> bool {
    let is_unreadable =
        || error.kind() == ErrorKind::PermissionDenied && fs::File::open(from).is_err();
    Stat::at(from).and_then(Stat::mode).is_none() || (entry.stored.is_none() && is_unreadable())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
