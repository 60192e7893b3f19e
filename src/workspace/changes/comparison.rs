//! Compares a tree with an earlier snapshot of it.

use super::by_products::drop_by_products;
use crate::git::{self, Git};
use crate::model::{Blob, Change, Placement, Places, RepoId};
use crate::process::tree::unsupervised_mark;
use crate::workspace::blobs::{self, LARGE_FILE};
use crate::workspace::checkout::Checkout;
use crate::workspace::filesystem::{CLOCK_TICK, OpenFolder, PathSet, Stat, file_above, paths};
use crate::workspace::snapshot::{FileEntry, Listing, Stored, scan};
use crate::workspace::{Base, Blobs, Copies, Snapshot, Tree};
use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

/// Finds what has changed in `tree` since `base`, and stores both versions of each changed file in
/// the run's blobs. With [`Copies::Small`], large files are not stored.
pub fn measure(tree: &Tree, base: &Base, copies: Copies) -> Result<Difference> {
    let (difference, git_state) = tree.with_git_state(|| compare(tree, &base.snapshot, copies));
    let is_dropped = |commit: &String| git::is_dropped(&Git::at(&tree.checkout.root), commit);
    let meddled = base.git_state.as_ref().and_then(|before| match git_state {
        Ok(Some(now)) => before.change_to(&now),
        // A worktree borrows its commit from the user's repo, where the user may have pruned it.
        Err(_) if before.commit.as_ref().is_some_and(is_dropped) => None,
        _ => Some("the `.git` folder was damaged"),
    });
    Ok(Difference {
        meddled: meddled.map(Into::into),
        ..difference?
    })
}

/// Works like [`measure`], but does not look at git's own state.
pub fn compare(tree: &Tree, before: &Snapshot, copies: Copies) -> Result<Difference> {
    let comparison = Comparison {
        tree,
        before,
        copies,
    };
    let difference = comparison.run();
    tree.refuse_if_lost().and(difference)
}

/// A path, and what is there now.
type Touched<'a> = (&'a OsStr, Option<Stat>);

struct Comparison<'a> {
    tree: &'a Tree,
    before: &'a Snapshot,
    copies: Copies,
}

impl Comparison<'_> {
    fn run(&self) -> Result<Difference> {
        let Self { tree, before, .. } = *self;
        let folder = OpenFolder::at(&tree.dir)?;
        let (listing, mut maybe_changed) = rayon::join(
            || Listing::of(&tree.checkout, &tree.dir, &tree.unseen),
            || scan::with_other_stats(&folder, &before.files),
        );
        let mut listing = listing?;
        listing.hide_installed(&tree.dir, |path| before.files.contains_key(path));
        let unlisted = scan::unlisted(&listing.files, before.files.keys());
        let reached = scan::still_reached(&tree.dir, &listing.files, &unlisted);
        let mut looked_at = listing.files;
        looked_at.retain(|path| maybe_changed.contains(path) || !before.files.contains_key(path));
        looked_at.extend(reached);
        maybe_changed.extend(unlisted);
        let now = scan::stat_all(&folder, looked_at).into_iter().collect();
        let touched = self.touched(maybe_changed, &now, &mut listing.ignored)?;
        let mut old_versions = self.old_versions(&touched)?;
        let new_versions = self.new_versions(&touched)?;

        let old_files: LazyCell<PathSet, _> = LazyCell::new(|| before.files.keys().collect());
        let mut difference = Difference::default();
        if !tree.is_checkout() {
            difference.ignored = scan::ignored_only(&tree.dir, listing.ignored, &before.files);
        }
        for ((path, _), new) in touched.into_iter().zip(new_versions) {
            let old = old_versions
                .remove(path)
                .or_else(|| Blob::lost(before.files.get(path)?.stat));
            if old == new {
                continue;
            }
            let Some(name) = path.to_str() else {
                difference.unsupported.push(path.to_string_lossy().into());
                continue;
            };
            let empty_folder = if old.is_none() && tree.is_checkout() {
                self.empty_folder(path, &old_files)
            } else {
                None
            };
            difference.changes.push(Change {
                path: name.into(),
                before: old,
                after: new,
                empty_folder,
            });
        }
        Ok(difference)
    }

    /// Lists the files that may have changed, in order. `now` has the stats of the new files, and
    /// of the `maybe_changed` ones that still exist. New files that are the user's go to `ignored`.
    fn touched<'a>(
        &'a self,
        maybe_changed: HashSet<&'a OsString>,
        now: &'a HashMap<OsString, Stat>,
        ignored: &mut Vec<OsString>,
    ) -> Result<Vec<Touched<'a>>> {
        let is_users = self.was_ignored();
        let mut touched: BTreeMap<&OsStr, Option<Stat>> = BTreeMap::new();
        for (path, &stat) in now {
            match self.before.files.get(path) {
                Some(entry) if entry.stat == stat => {}
                None if is_users(path, stat) => ignored.push(path.clone()),
                _ => _ = touched.insert(path, Some(stat)),
            }
        }
        for path in maybe_changed {
            if !now.contains_key(path) {
                touched.insert(path, None);
            }
        }
        for (path, stat) in &touched {
            if stat.is_none() {
                self.confirm_gone(path)?;
            }
        }
        Stat::wait_until_settled(touched.values().flatten().copied());

        let may_differ = |&(path, stat): &Touched| match (self.before.files.get(path), stat) {
            (Some(entry), Some(stat)) => !self.is_stored(path, stat, entry),
            _ => true,
        };
        Ok(touched.into_par_iter().filter(may_differ).collect())
    }

    fn is_copied(&self, stat: Stat) -> bool {
        self.copies == Copies::All || stat.size <= LARGE_FILE
    }

    fn old_versions(&self, touched: &[Touched]) -> Result<HashMap<OsString, Blob>> {
        let mut wanted = Vec::new();
        for &(path, _) in touched {
            if let Some(entry) = self.before.files.get(path)
                && self.is_copied(entry.stat)
            {
                wanted.push(path);
            }
        }
        self.before.recover(&self.tree.checkout, &wanted)
    }

    fn new_versions(&self, touched: &[Touched]) -> Result<Vec<Option<Blob>>> {
        let blobs = &self.tree.checkout.blobs;
        let take = |&(path, stat): &Touched| match stat {
            Some(stat) if self.is_copied(stat) => blobs.take(&self.tree.dir.join(path)),
            stat => Ok(stat.and_then(Blob::lost)),
        };
        touched.par_iter().map(take).collect()
    }

    /// Fails unless the file is really gone. It may only lie in a folder that cannot be read.
    fn confirm_gone(&self, path: &OsStr) -> Result<()> {
        let path = self.tree.dir.join(path);
        match path.symlink_metadata() {
            Err(error)
                if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
                    && file_above(&self.tree.dir, &path).is_none() =>
            {
                Err(error).with_context(|| format!("cannot look at {}", path.display()))
            }
            _ => Ok(()),
        }
    }

    /// Gives a test of files that are new to the snapshot: whether one is the user's, and was
    /// ignored until now.
    fn was_ignored(&self) -> impl Fn(&OsStr, Stat) -> bool {
        let ignored: PathSet = self.before.ignored.iter().collect();
        let inodes: LazyCell<HashSet<u64>, _> = LazyCell::new(|| {
            self.before
                .files
                .values()
                .map(|entry| entry.stat.inode)
                .collect()
        });
        move |path, stat| {
            if !self.tree.is_checkout() {
                return self.tree.ignored_by_user.covers(path)
                    && Stat::at(&self.tree.checkout.root.join(path)).is_some();
            }
            // A file that is older than the snapshot and not in it has been moved here, and has no
            // copy.
            ignored.covers(path)
                || (is_older(&self.tree.dir.join(path), self.before)
                    && !inodes.contains(&stat.inode))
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
                blobs::content(&self.tree.dir.join(path), stat)?,
                stat.size,
                &mut std::io::sink(),
            )
        };
        may_be_same && identify().is_ok_and(|found| found == *id)
    }

    /// Finds the nearest folder above a new file that existed before, and was empty then.
    fn empty_folder(&self, path: &OsStr, filled: &PathSet) -> Option<String> {
        let mut unfilled =
            paths::folders_above(path).take_while(|folder| !filled.has_any_below(folder));
        unfilled
            .find(|folder| is_older(&self.tree.dir.join(folder), self.before))?
            .to_str()
            .map(Into::into)
    }
}

fn is_older(path: &Path, snapshot: &Snapshot) -> bool {
    let made = path
        .symlink_metadata()
        .and_then(|file| file.created().or_else(|_| file.modified()));
    made.is_ok_and(|made| made + CLOCK_TICK < snapshot.taken)
}

/// What has happened in a tree since an attempt began.
#[derive(Debug, Default)]
pub struct Difference {
    pub changes: Vec<Change>,
    /// Changed paths whose names are not UTF-8.
    pub unsupported: Vec<String>,
    /// Says how git's own state was changed, if it was.
    pub meddled: Option<String>,
    /// For a worktree, these are the files and folders that the rules now ignore.
    pub ignored: Vec<OsString>,
}

/// Gives what an attempt that another process is carrying out has changed so far, or nothing once
/// it has been measured. Both versions of each file go to `blobs`, and nothing else is written.
pub fn peek(
    places: &Places,
    repo: &RepoId,
    placement: &Placement,
    blobs: &Blobs,
) -> Result<Vec<Change>> {
    let root = places.checkout(repo);
    // With the run's own mark, a resume would take this process's git for a stray, and end it.
    let mark = unsupervised_mark(&blobs.0.to_string_lossy());
    let checkout = Checkout::opened(root, &places.scratch(repo), blobs.clone(), &mark)?;
    let checkout = Tree::new(Arc::new(checkout), root, Vec::new());
    let Some(base) = checkout.load(placement)? else {
        return Ok(Vec::new());
    };
    let own_worktree = placement.kind().is_own_worktree().then_some(placement);
    let tree = match own_worktree.or(places.tree(repo)) {
        Some(outer) => {
            let base = checkout.load(outer)?;
            checkout.at(outer, base.as_ref())
        }
        None => checkout,
    };
    let mut changes = compare(&tree, &base.snapshot, Copies::Small)?.changes;
    drop_by_products(&mut changes, &tree, "HEAD", &[]);
    Ok(changes)
}
