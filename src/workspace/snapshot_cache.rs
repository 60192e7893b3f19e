use super::checkout::Checkout;
use super::file_entry::FileEntry;
use super::index::Index;
use super::listing::Listing;
use super::stat::Stat;
use super::{Snapshot, paths, scan};
use anyhow::Result;
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

/// What spares the next snapshot from asking git about files that have not changed.
#[derive(Default)]
pub(super) struct SnapshotCache {
    pub latest: Option<Arc<Snapshot>>,
    /// By their repos' folders.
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

        let mut tracked: Vec<OsString> = Vec::new();
        for (folder, index) in &self.indexes {
            let from_root = |path: &OsString| paths::join(folder, path);
            tracked.extend(index.files.keys().map(from_root));
            listing.repos.extend(index.submodules.iter().map(from_root));
        }
        if !is_checkout && let Some(latest) = &self.latest {
            tracked.extend(latest.files.keys().cloned());
        }
        let files = self.entries(scan::stat_all(dir, listing.files, tracked.iter()))?;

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

    /// Only in the checkout, since an agent may change a worktree's own index.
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

    fn entries(&self, stats: Vec<(OsString, Stat)>) -> Result<HashMap<OsString, FileEntry>> {
        let mut files = HashMap::with_capacity(stats.len());
        for (path, stat) in stats {
            let entry = match self.latest_entry(&path) {
                Some(known) if known.stat == stat => known.clone(),
                _ => FileEntry::new(stat),
            };
            files.insert(path, entry);
        }
        Stat::wait_until_settled(files.values().map(|entry| entry.stat));
        for (folder, index) in &self.indexes {
            note_stored(index, folder, &mut files)?;
        }
        Ok(files)
    }
}

/// Notes in `files` which of them the repo at `folder` has an exact copy of.
fn note_stored(
    index: &Index,
    folder: &OsStr,
    files: &mut HashMap<OsString, FileEntry>,
) -> Result<()> {
    let unstored = files.iter().filter(|(_, entry)| entry.stored.is_none());
    let inside = unstored.filter_map(|(path, entry)| {
        Some((
            Path::new(path).strip_prefix(folder).ok()?.as_os_str(),
            entry.stat,
        ))
    });
    for (path, stored) in index.find_stored(folder, &inside.collect::<Vec<_>>())? {
        files
            .entry(paths::join(folder, &path))
            .and_modify(|entry| entry.stored = Some(stored));
    }
    Ok(())
}
