use super::listing::Listing;
use super::snapshot::{FileEntry, Snapshot};
use super::verified::Verified;
use super::{scan, stored_files};
use crate::workspace::checkout::Checkout;
use crate::workspace::filesystem::{OpenFolder, Stat, paths};
use crate::workspace::repo::Index;
use anyhow::Result;
use foldhash::HashMap;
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
        let (listing, own_index) = rayon::join(
            || Listing::of(checkout, dir, unseen),
            || self.read_index(checkout, dir, OsStr::new("")),
        );
        own_index?;
        let mut listing = listing?;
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
        if !is_checkout && let Some(latest) = &self.latest {
            tracked.extend(latest.files.keys());
        }
        let unlisted = scan::unlisted(&listing.files, tracked.into_iter());
        let reached = scan::still_reached(dir, &listing.files, &unlisted);
        listing.files.extend(reached);
        let mut files = self.entries(scan::stat_all(&OpenFolder::at(dir)?, listing.files));
        self.note_stored(checkout, &mut files)?;

        let mut repos = listing.repos;
        repos.sort();
        repos.dedup();
        let mut ignored = listing.ignored;
        ignored.retain(|path| !files.contains_key(path));
        if !is_checkout {
            ignored = scan::ignored_only(dir, ignored, &files.keys().collect());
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
        }
        Ok(())
    }

    fn is_tracked(&self, path: &OsStr) -> bool {
        match self.indexes.get(OsStr::new("")) {
            Some(index) => index.files.contains_key(path),
            None => self.latest_entry(path).is_some(),
        }
    }

    fn latest_entry(&self, path: &OsStr) -> Option<&FileEntry> {
        self.latest.as_ref()?.files.get(path)
    }

    fn entries(&self, stats: Vec<(OsString, Stat)>) -> HashMap<OsString, FileEntry> {
        Stat::wait_until_settled(stats.iter().map(|&(_, stat)| stat));
        let entry = |(path, stat): (OsString, Stat)| match self.latest_entry(&path) {
            Some(known) if known.stat == stat => (path, known.clone()),
            _ => (path, FileEntry::new(stat)),
        };
        stats.into_iter().map(entry).collect()
    }

    fn note_stored(
        &self,
        checkout: &Checkout,
        files: &mut HashMap<OsString, FileEntry>,
    ) -> Result<()> {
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
