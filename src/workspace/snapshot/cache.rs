use super::listing::Listing;
use super::snapshot::{FileEntry, Files, Snapshot};
use super::verified::Verified;
use super::{scan, stored_files};
use crate::workspace::checkout::Checkout;
use crate::workspace::filesystem::{OpenFolder, Stat, paths};
use crate::workspace::repo::Index;
use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

/// Takes a tree's snapshots, and remembers enough not to ask git again about unchanged files.
#[derive(Default)]
pub struct SnapshotCache {
    pub latest: Option<Arc<Snapshot>>,
    /// The index of each repo in the tree, by the repo's folder.
    indexes: HashMap<OsString, Index>,
    /// Whether an index has been read since the latest snapshot, so that git may have more files.
    has_new_index: bool,
}

impl SnapshotCache {
    /// Takes a snapshot of `dir`, which is the checkout or one of its worktrees.
    pub fn take(
        &mut self,
        checkout: &Checkout,
        dir: &Path,
        unseen: &[OsString],
    ) -> Result<Arc<Snapshot>> {
        let taken = SystemTime::now();
        let is_checkout = dir == checkout.root;
        let known = self.latest.as_ref().map(|latest| latest.files.clone());
        let known = known.unwrap_or_default();
        let look_at_known = || {
            self.read_index(checkout, dir, OsStr::new(""))?;
            let folder = OpenFolder::at(dir)?;
            anyhow::Ok((scan::with_other_stats(&folder, &known), folder))
        };
        let (listing, looked) = rayon::join(|| Listing::of(checkout, dir, unseen), look_at_known);
        let mut listing = listing?;
        let (changed, folder) = looked?;
        listing.hide_installed(dir, |path| self.is_tracked(path));
        for repo in &listing.repos {
            // A repo inside the tree may be broken, and then its files are copied as untracked ones are.
            _ = self.read_index(checkout, dir, repo);
        }
        self.indexes
            .retain(|folder, _| folder.is_empty() || listing.repos.contains(folder));

        let mut inner: Vec<OsString> = Vec::new();
        let mut tracked: Vec<&OsString> = Vec::new();
        for (folder, index) in &self.indexes {
            let from_root = |path: &OsString| paths::join(folder, path);
            if folder.is_empty() {
                tracked.extend(index.files.keys());
            } else {
                inner.extend(index.files.keys().map(from_root));
            }
            listing.repos.extend(index.submodules.iter().map(from_root));
        }
        tracked.extend(&inner);
        let is_unchanged = |path: &&OsString| known.contains_key(*path) && !changed.contains(path);
        let listed = listing.files.par_iter().with_min_len(1024);
        let (unchanged, others): (Vec<_>, Vec<_>) = listed.partition(is_unchanged);
        let listed_again = others.iter().filter(|path| known.contains_key(**path));
        if !is_checkout && unchanged.len() + listed_again.count() < known.len() {
            tracked.extend(known.keys());
        }
        let unlisted = scan::unlisted(&listing.files, tracked.into_iter());
        let reached = scan::still_reached(dir, &listing.files, &unlisted);
        let (also_unchanged, also_others): (Vec<_>, Vec<_>) =
            reached.iter().partition(is_unchanged);
        let unchanged = [unchanged, also_unchanged].concat();
        let others = others.into_iter().chain(also_others).cloned().collect();
        let others = scan::stat_all(&folder, others);
        let files = if others.is_empty() && unchanged.len() == known.len() && !self.has_new_index {
            known.clone()
        } else {
            let mut files = entries(&known, unchanged, others);
            self.note_stored(checkout, &mut files)?;
            self.has_new_index = false;
            Arc::new(files)
        };

        let mut repos = listing.repos;
        repos.sort();
        repos.dedup();
        let mut ignored = listing.ignored;
        ignored.retain(|path| !files.contains_key(path));
        if !is_checkout {
            ignored = scan::ignored_only(dir, ignored, &files);
        }
        let snapshot = Arc::new(Snapshot {
            taken,
            files,
            ignored,
            repos,
        });
        self.latest = Some(snapshot.clone());
        Ok(snapshot)
    }

    /// Reads an index only in the checkout, since an agent may change a worktree's own.
    fn read_index(&mut self, checkout: &Checkout, dir: &Path, folder: &OsStr) -> Result<()> {
        if dir != checkout.root || self.indexes.get(folder).is_some_and(Index::is_current) {
            return Ok(());
        }
        self.indexes.remove(folder);
        if let Some(repo) = checkout.repo_at(Path::new(folder))? {
            self.indexes.insert(folder.into(), Index::read(repo)?);
            self.has_new_index = true;
        }
        Ok(())
    }

    fn is_tracked(&self, path: &OsStr) -> bool {
        match self.indexes.get(OsStr::new("")) {
            Some(index) => index.files.contains_key(path),
            None => (self.latest.iter()).any(|latest| latest.files.contains_key(path)),
        }
    }

    fn note_stored(&self, checkout: &Checkout, files: &mut Files) -> Result<()> {
        // A later snapshot has only a few files to verify, so it does without the saved digests.
        let is_first = self.latest.is_none() && !self.indexes.is_empty();
        let mut verified = is_first.then(|| Verified::load(&checkout.root));
        for (folder, index) in &self.indexes {
            stored_files::note(index, folder, files, verified.as_mut())?;
        }
        if let Some(verified) = verified {
            verified.save(&checkout.root);
        }
        Ok(())
    }
}

/// Gives the `unchanged` files their `known` entries, and the `others` new ones.
fn entries(known: &Files, unchanged: Vec<&OsString>, others: Vec<(OsString, Stat)>) -> Files {
    Stat::wait_until_settled(others.iter().map(|&(_, stat)| stat));
    let unchanged = unchanged.into_iter();
    let unchanged = unchanged.map(|path| (path.clone(), known[path].clone()));
    let others = others.into_iter();
    let others = others.map(|(path, stat)| (path, FileEntry::new(stat)));
    unchanged.chain(others).collect()
}
