//! Turns a copy of the checkout into the files of a commit. Files that already agree stay as they
//! are, so build caches stay warm.

use super::FreshWorktree;
use super::agents_files::is_read_by_agents;
use crate::disk::remove_all;
use crate::git::{self, Git, SUBMODULE, TreeEntry};
use crate::model::FileMode;
use crate::workspace::Snapshot;
use crate::workspace::filesystem::{PathSet, Stat, paths};
use crate::workspace::snapshot::{FileEntry, Stored};
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

/// The ways in which the worktree still differs from the commit.
pub struct Mismatches {
    /// Submodules that are at another commit.
    pub moved_submodules: Vec<String>,
    /// The fork's own settings for agents, which were not checked out.
    pub withheld: Vec<String>,
}

/// `commit` must be the worktree's `HEAD`. If it `is_from_fork`, the agents' files stay the user's.
/// The worktree stays as sparse as the checkout, but gets the `own` paths, which the run has changed.
pub fn check_out(
    fresh: &mut FreshWorktree,
    commit: &str,
    is_from_fork: bool,
    own: &[String],
) -> Result<Mismatches> {
    let dir = fresh.tree.dir.clone();
    let git = fresh.tree.git();
    let repo = fresh.tree.checkout.repo.as_ref();
    let left_out = repo.context("the repo is gone")?.left_out(commit)?;
    let own: PathSet = own.iter().collect();
    let is_wanted = |path: &OsString| {
        !left_out.contains(path) || own.contains(path) || Stat::at(&dir.join(path)).is_some()
    };
    let (submodules, files): (HashMap<_, _>, HashMap<_, _>) = git
        .tree_entries(commit)?
        .into_iter()
        .filter(|(path, _)| is_wanted(path))
        .partition(|(_, committed)| committed.mode == SUBMODULE);

    let mut snapshot = Snapshot::clone(&fresh.snapshot);
    let in_submodules: PathSet = submodules.keys().collect();
    for repo in snapshot
        .repos
        .extract_if(.., |repo| !in_submodules.covers(repo))
    {
        remove_all(&dir.join(repo).join(".git"))?;
    }
    let stays = |path: &OsStr| is_from_fork && is_read_by_agents(path);
    let is_unwanted = |path: &OsString, _: &mut FileEntry| {
        !files.contains_key(path) && !in_submodules.covers(path) && !stays(path)
    };
    for (path, _) in snapshot.files.extract_if(is_unwanted) {
        remove_with_empty_folders(&dir, &path)?;
    }

    let given: PathSet = fresh.provisions.paths.iter().collect();
    let is_stale = |(path, committed): &(&OsString, &TreeEntry)| {
        let entry = snapshot.files.get(*path);
        !given.covers(path) && !entry.is_some_and(|entry| is_as_committed(entry, committed))
    };
    let (withheld, stale): (Vec<&OsString>, Vec<_>) = files
        .iter()
        .filter(is_stale)
        .map(|(path, _)| path)
        .partition(|path| stays(path));
    let mut withheld: Vec<String> = withheld
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    withheld.sort();
    if !stale.is_empty() {
        let needed: PathSet = stale.iter().collect();
        git::fetch_files(&Git::at(&fresh.tree.checkout.root), commit, |path| {
            needed.contains(path)
        })?;
        let paths = git::joined(stale.iter().map(|path| path.as_bytes()));
        if stale.iter().any(|path| left_out.contains(*path)) {
            git.feed(
                &["update-index", "--no-skip-worktree", "-z", "--stdin"],
                &paths,
            )?;
        }
        git.feed(&["checkout-index", "--force", "-z", "--stdin"], &paths)?;
    }
    for path in stale {
        let stat = Stat::at(&dir.join(path))
            .with_context(|| format!("git has not written {}", path.display()))?;
        snapshot.files.insert(path.clone(), FileEntry::new(stat));
    }
    Stat::wait_until_settled(snapshot.files.values().map(|entry| entry.stat));
    fresh.tree = fresh
        .tree
        .worktree(&dir, fresh.provisions.paths(), Some(Arc::new(snapshot)));
    fresh.absorb()?;

    let mut moved_submodules = Vec::new();
    for (path, committed) in submodules {
        let folder = dir.join(&path);
        fs::create_dir_all(&folder)?;
        if git::is_repo(&folder) && Git::at(&folder).text(&["rev-parse", "HEAD"])? != committed.id {
            moved_submodules.push(path.to_string_lossy().into_owned());
        }
    }
    Ok(Mismatches {
        moved_submodules,
        withheld,
    })
}

fn is_as_committed(entry: &FileEntry, committed: &TreeEntry) -> bool {
    let has_content = matches!(&entry.stored, Some(Stored::Git { id, .. }) if *id == committed.id);
    has_content && entry.stat.mode().unwrap_or(FileMode::File).octal() == committed.mode
}

fn remove_with_empty_folders(dir: &Path, path: &OsStr) -> Result<()> {
    remove_all(&dir.join(path))?;
    for folder in paths::folders_above(path) {
        // This fails for a folder that is not empty.
        if fs::remove_dir(dir.join(folder)).is_err() {
            break;
        }
    }
    Ok(())
}
