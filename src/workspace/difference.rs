//! What has happened in a tree since an attempt began.

use super::blobs::{self, LARGE};
use super::file_entry::{FileEntry, Stored};
use super::files::file_above;
use super::listing::Listing;
use super::path_set::PathSet;
use super::stat::{Stat, TICK};
use super::{Base, Copies, Snapshot, Tree, paths};
use crate::model::{Blob, Change};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Difference {
    pub changes: Vec<Change>,
    /// Changed paths whose names are not UTF-8.
    pub unsupported: Vec<String>,
    pub meddled: Option<String>,
    /// In a worktree, the ignored files and folders, by the rules as they are now.
    pub ignored: Vec<OsString>,
}

impl Tree {
    /// Both versions of each changed file go to the run's blobs. With [`Copies::Small`], a large
    /// one's do not.
    pub fn measure(&self, base: &Base, which: Copies) -> Result<Difference> {
        let (difference, standing) = std::thread::scope(|threads| {
            let standing = threads.spawn(|| self.standing());
            (self.compare(&base.snapshot, which), standing.join())
        });
        let meddled = base.standing.as_ref().and_then(|before| match standing {
            Ok(Ok(Some(now))) => before.departure(&now),
            _ => Some("the `.git` folder was damaged"),
        });
        Ok(Difference {
            meddled: meddled.map(Into::into),
            ..difference?
        })
    }

    /// How the checkout differs from the files that a worktree was given, or that a step in place
    /// began with.
    pub fn changes_since(&self, base: &Base) -> Result<Vec<Change>> {
        let mut snapshot = (*base.snapshot).clone();
        let mut by_setup = HashSet::new();
        for (path, entry) in snapshot
            .files
            .iter_mut()
            .filter(|_| base.provisions.is_some())
        {
            match entry.original {
                Some(original) => entry.stat = original,
                None => _ = by_setup.insert(path.clone()),
            }
        }
        let mut changes = self.compare(&snapshot, Copies::Small)?.changes;
        changes.retain(|change| !by_setup.contains(OsStr::new(&change.path)));
        Ok(changes)
    }

    pub(super) fn compare(&self, before: &Snapshot, which: Copies) -> Result<Difference> {
        let mut listing = Listing::of(&self.checkout, &self.dir, &self.unseen)?;
        listing.hide_installed(&self.dir, |path| before.files.contains_key(path));
        let now: HashMap<OsString, Stat> = self
            .stat_all(listing.files, before.files.keys())
            .into_iter()
            .collect();
        let is_users = self.was_ignored(before);
        let mut touched: BTreeMap<&OsStr, Option<Stat>> = BTreeMap::new();
        for (path, &stat) in &now {
            match before.files.get(path) {
                Some(entry) if entry.stat == stat => {}
                None if is_users(path, stat) => listing.ignored.push(path.clone()),
                _ => _ = touched.insert(path, Some(stat)),
            }
        }
        touched.extend(
            before
                .files
                .keys()
                .filter(|&path| !now.contains_key(path))
                .map(|path| (path.as_os_str(), None)),
        );
        touched
            .iter()
            .filter(|(_, stat)| stat.is_none())
            .try_for_each(|(path, _)| self.confirm_gone(path))?;
        Stat::outwait(touched.values().flatten().copied());

        let is_as_in_git = |path: &OsStr, stat: Option<Stat>| {
            before
                .files
                .get(path)
                .zip(stat)
                .is_some_and(|(entry, stat)| self.is_stored(path, stat, entry))
        };
        let touched: Vec<_> = touched
            .into_par_iter()
            .filter(|&(path, stat)| !is_as_in_git(path, stat))
            .collect();
        let is_kept = |stat: Stat| which == Copies::All || stat.size <= LARGE;
        let is_wanted = |path: &&OsStr| {
            before
                .files
                .get(*path)
                .is_some_and(|entry| is_kept(entry.stat))
        };
        let wanted: Vec<&OsStr> = touched
            .iter()
            .map(|&(path, _)| path)
            .filter(is_wanted)
            .collect();
        let mut old = before.recover(&self.checkout, &wanted)?;
        let take = |&(path, stat): &(&OsStr, Option<Stat>)| match stat {
            Some(stat) if is_kept(stat) => self.checkout.blobs.take(&self.dir.join(path)),
            stat => Ok(stat.and_then(Blob::lost)),
        };
        let new: Vec<Option<Blob>> = touched.par_iter().map(take).collect::<Result<_>>()?;

        let filled: LazyCell<PathSet, _> = LazyCell::new(|| before.files.keys().collect());
        let ignored = if self.is_checkout() {
            Vec::new()
        } else {
            self.ignored_only(listing.ignored, &filled)
        };
        let mut difference = Difference {
            ignored,
            ..Difference::default()
        };
        for ((path, _), after) in touched.into_iter().zip(new) {
            let old = old
                .remove(path)
                .or_else(|| Blob::lost(before.files.get(path)?.stat));
            match path.to_str() {
                _ if old == after => {}
                None => difference
                    .unsupported
                    .push(path.to_string_lossy().into_owned()),
                Some(name) => {
                    let is_new_here = old.is_none() && self.is_checkout();
                    let empty_folder = is_new_here
                        .then(|| self.empty_folder(path, before, &filled))
                        .flatten();
                    difference.changes.push(Change {
                        path: name.into(),
                        before: old,
                        after,
                        empty_folder,
                    });
                }
            }
        }
        Ok(difference)
    }

    /// A file in a folder that cannot be read has not been deleted.
    fn confirm_gone(&self, path: &OsStr) -> Result<()> {
        let path = self.dir.join(path);
        match path.symlink_metadata() {
            Err(error)
                if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                    && file_above(&self.dir, &path).is_none() =>
            {
                Err(error).with_context(|| format!("cannot look at {}", path.display()))
            }
            _ => Ok(()),
        }
    }

    /// Gives a test of files that are new to the snapshot: whether one is the user's, and was
    /// ignored until now.
    fn was_ignored(&self, before: &Snapshot) -> impl Fn(&OsStr, Stat) -> bool {
        let ignored: PathSet = before.ignored.iter().collect();
        let inodes: LazyCell<HashSet<u64>, _> = LazyCell::new(|| {
            before
                .files
                .values()
                .map(|entry| entry.stat.inode)
                .collect()
        });
        move |path, stat| {
            if !self.is_checkout() {
                return self.ignored_by_user.covers(path)
                    && Stat::at(&self.checkout.root.join(path)).is_some();
            }
            // A file that is older than the snapshot and not in it has been moved here, and has no
            // copy.
            ignored.covers(path)
                || (is_older(&self.dir.join(path), before) && !inodes.contains(&stat.inode))
        }
    }

    /// Whether a file that has been touched still has the content that git has of it.
    fn is_stored(&self, path: &OsStr, stat: Stat, entry: &FileEntry) -> bool {
        let Some(Stored::Git { id, .. }) = &entry.stored else {
            return false;
        };
        let may_be_same = stat.mode() == entry.stat.mode()
            && (stat.size == entry.stat.size || entry.stat.inode == 0);
        let identify = || {
            blobs::identify(
                blobs::content(&self.dir.join(path), stat)?,
                stat.size,
                &mut std::io::sink(),
            )
        };
        may_be_same && identify().is_ok_and(|found| found == *id)
    }

    fn empty_folder(&self, path: &OsStr, before: &Snapshot, filled: &PathSet) -> Option<String> {
        let mut unfilled =
            paths::folders_above(path).take_while(|folder| !filled.has_any_below(folder));
        unfilled
            .find(|folder| is_older(&self.dir.join(folder), before))?
            .to_str()
            .map(Into::into)
    }
}

fn is_older(path: &Path, snapshot: &Snapshot) -> bool {
    let made = path
        .symlink_metadata()
        .and_then(|file| file.created().or_else(|_| file.modified()));
    made.is_ok_and(|made| made + TICK < snapshot.taken)
}
