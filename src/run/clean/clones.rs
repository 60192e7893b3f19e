//! Removes the clones that can be made again.

use crate::config::{Project, clones_folder};
use crate::disk::remove_all;
use crate::git::{self, Git};
use crate::run::clones::UNFINISHED;
use crate::store::Runs;
use crate::workspace::worktree::WorktreePool;
use anyhow::Result;
use std::collections::HashSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct CloneRemoval {
    pub removed: usize,
    /// The clones that are kept because they hold the only copy of a commit.
    pub unpushed: Vec<PathBuf>,
}

/// Removes the clones that no run of the project names, unless a run is starting.
/// `may_remove_edited` is asked about each clone that has uncommitted changes.
pub fn remove_unused(
    project: &Project,
    may_remove_edited: impl Fn(&Path) -> bool,
) -> Result<CloneRemoval> {
    let mut removal = CloneRemoval::default();
    let all = clones_folder(project)?;
    let Some(_lock) = File::open(&all).ok().filter(|all| all.try_lock().is_ok()) else {
        return Ok(removal);
    };
    let mut needed = HashSet::new();
    for run in Runs::of(&project.root).list() {
        // A run that cannot be read may need any of them.
        let Some(header) = run.header() else {
            return Ok(removal);
        };
        needed.extend(header.repos.into_values().map(|facts| facts.root));
    }

    for folder in entries(&all)? {
        let is_clone = |path: &PathBuf| git::is_repo(path) && !path.ends_with(UNFINISHED);
        match entries(&folder)?.into_iter().find(is_clone) {
            Some(root) if needed.contains(&root) => continue,
            Some(root) if has_unpushed(&root) => {
                removal.unpushed.push(root);
                continue;
            }
            Some(root) if is_edited(&root) && !may_remove_edited(&root) => continue,
            Some(root) => {
                WorktreePool::clear(&root)?;
                removal.removed += 1;
            }
            None => {}
        }
        remove_all(&folder)?;
    }
    Ok(removal)
}

/// Whether the clone has commits that no remote has. If git cannot tell, the answer is yes.
fn has_unpushed(root: &Path) -> bool {
    let list = [
        "rev-list",
        "--max-count=1",
        "--all",
        "--not",
        "--remotes",
        "--tags",
    ];
    !Git::at(root)
        .text(&list)
        .is_ok_and(|commits| commits.is_empty())
}

/// Whether the clone has uncommitted changes. If git cannot tell, the answer is yes.
fn is_edited(root: &Path) -> bool {
    let status = Git::at(root).text(&["status", "--porcelain", "--untracked-files=normal"]);
    !status.is_ok_and(|changes| changes.is_empty())
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect()
}
