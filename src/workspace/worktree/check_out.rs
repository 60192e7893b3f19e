//! Turns a copy of the checkout into the files of a commit. Files that already agree stay as they
//! are, so build caches stay warm.

use super::FreshWorktree;
use super::agents_files::is_read_by_agents;
use crate::disk::remove_all;
use crate::git::{self, Git};
use crate::workspace::Snapshot;
use crate::workspace::filesystem::{PathSet, Stat, paths};
use crate::workspace::repo::IndexEntry;
use crate::workspace::snapshot::FileEntry;
use anyhow::{Context, Result};
use foldhash::HashSet;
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
    let repo = repo.context("the repo is gone")?;
    let left_out = repo.left_out(commit)?;
    let own: PathSet = own.iter().collect();
    let is_wanted = |&IndexEntry { path, .. }: &IndexEntry| {
        !left_out.contains(path) || own.contains(path) || Stat::at(&dir.join(path)).is_some()
    };
    let index = repo.index_of(commit, &git, &dir.join(".git"))?;
    let (submodules, files): (Vec<_>, Vec<_>) = index
        .entries()
        .filter(is_wanted)
        .partition(IndexEntry::is_submodule);

    let mut snapshot = Snapshot::clone(&fresh.snapshot);
    let in_submodules: PathSet = submodules.iter().map(|entry| entry.path).collect();
    for repo in snapshot
        .repos
        .extract_if(.., |repo| !in_submodules.covers(repo))
    {
        remove_all(&dir.join(repo).join(".git"))?;
    }
    let stays = |path: &OsStr| is_from_fork && is_read_by_agents(path);
    let committed: HashSet<&OsStr> = files.iter().map(|entry| entry.path).collect();
    let is_unwanted = |path: &&OsString| {
        !committed.contains(path.as_os_str()) && !in_submodules.covers(path) && !stays(path)
    };
    for path in fresh.snapshot.files.keys().filter(is_unwanted) {
        remove_with_empty_folders(&dir, path)?;
        Arc::make_mut(&mut snapshot.files).remove(path);
    }

    let given: PathSet = fresh.provisions.paths.iter().collect();
    let (withheld, stale): (Vec<&OsStr>, Vec<_>) = files
        .iter()
        .filter(|entry| snapshot.exact_copy(entry).is_none() && !given.covers(entry.path))
        .map(|entry| entry.path)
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
        Arc::make_mut(&mut snapshot.files).insert(path.into(), FileEntry::new(stat));
    }
    // A clean checkout that is at the commit has left nothing to do.
    if !snapshot.shares_files_with(&fresh.snapshot) || snapshot.repos != fresh.snapshot.repos {
        Stat::wait_until_settled(snapshot.files.values().map(|entry| entry.stat));
        fresh.tree = fresh
            .tree
            .worktree(&dir, fresh.provisions.paths(), Some(Arc::new(snapshot)));
        fresh.absorb()?;
    }

    let mut moved_submodules = Vec::new();
    for submodule in submodules {
        let folder = dir.join(submodule.path);
        fs::create_dir_all(&folder)?;
        let head = || Git::at(&folder).text(&["rev-parse", "HEAD"]);
        if git::is_repo(&folder) && !submodule.has_id(&head()?) {
            moved_submodules.push(submodule.path.to_string_lossy().into_owned());
        }
    }
    Ok(Mismatches {
        moved_submodules,
        withheld,
    })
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
