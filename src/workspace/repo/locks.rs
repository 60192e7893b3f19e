//! Clears the lock files that flow's own git has left in a repo which others use too.
//!
//! git's locks do not name their owner. So flow writes a note before each git that changes refs, and
//! removes it once that git has ended by itself. A note that is still there says which locks a dead
//! git may have left, and since when.

use super::repo::Repo;
use crate::disk::{self, remove_all};
use crate::process::tree;
use crate::workspace::filesystem::{Stat, files};
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

const FORMAT: u32 = 1;

/// git may hold these locks while it changes any ref.
const SHARED_LOCKS: [&str; 2] = ["packed-refs.lock", "packed-refs.new"];

/// A live program holds a lock for less than this. git itself waits no longer for one.
const LONGEST_HOLD: Duration = Duration::from_secs(1);

/// The file that holds the note.
pub struct LockNote(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Contents {
    format: u32,
    root: PathBuf,
    refs: Vec<PathBuf>,
}

impl LockNote {
    /// Notes that git is about to change `refs` in the repo at `root`. Each is the full name of a
    /// ref, or of a folder of refs.
    pub fn write(&self, root: &Path, refs: &[&str]) -> Result<()> {
        let contents = Contents {
            format: FORMAT,
            root: root.into(),
            refs: refs.iter().map(PathBuf::from).collect(),
        };
        remove_all(&self.0)?;
        disk::write(&self.0, serde_json::to_vec(&contents)?)
    }

    /// Call this once git has ended. A git that `has_exited` by itself has removed its own locks.
    pub fn close(&self, has_exited: bool) -> Result<()> {
        match has_exited {
            true => remove_all(&self.0),
            false => self.clear_locks(None),
        }
    }

    /// Removes the locks that a dead git has left, if there is a note. `stamp` is a file that was
    /// touched once the note's writer and its processes had ended, so a later lock is someone
    /// else's.
    pub fn clear_locks(&self, stamp: Option<&Path>) -> Result<()> {
        let Some(began) = modified(&self.0) else {
            return Ok(());
        };
        let ended = stamp.and_then(modified).filter(|&ended| ended > began);
        // A note that was cut short was written before git had started.
        let contents = serde_json::from_slice::<Contents>(&fs::read(&self.0)?).ok();
        if let Some(contents) = contents.filter(|contents| contents.format == FORMAT)
            && let Ok(Some(repo)) = Repo::at(&contents.root, "")
        {
            let folders = [contents.root.as_path(), &repo.common_dir];
            for lock in possible_locks(&repo.common_dir, &contents.refs) {
                if let Some(taken) = modified(&lock)
                    && taken >= began
                    && ended.is_none_or(|ended| taken <= ended)
                    && is_abandoned(&lock, taken, &folders)
                {
                    remove_all(&lock)?;
                }
            }
        }
        remove_all(&self.0)
    }
}

fn possible_locks(git_dir: &Path, refs: &[PathBuf]) -> Vec<PathBuf> {
    let mut locks = SHARED_LOCKS.map(|name| git_dir.join(name)).to_vec();
    // With reftable, git locks the list of tables, and each table that it merges.
    locks.extend(locks_below(&git_dir.join("reftable")));
    let is_plain = |part| matches!(part, Component::Normal(_));
    for name in refs.iter().filter(|name| name.components().all(is_plain)) {
        let path = git_dir.join(name);
        locks.extend(locks_below(&path));
        let mut lock = path.into_os_string();
        lock.push(".lock");
        locks.push(lock.into());
    }
    locks
}

/// Gives the lock files in a folder and in those inside it. It follows no link.
pub fn locks_below(folder: &Path) -> Vec<PathBuf> {
    let mut locks = Vec::new();
    if !files::is_folder(folder) {
        return locks;
    }
    for path in disk::paths_in(folder) {
        if files::is_folder(&path) {
            locks.extend(locks_below(&path));
        } else if path.extension().is_some_and(|ending| ending == "lock") {
            locks.push(path);
        }
    }
    locks
}

/// The user's own git may have taken the lock while flow's was at work, and may hold it still.
fn is_abandoned(lock: &Path, taken: SystemTime, folders: &[&Path]) -> bool {
    let before = Stat::at(lock);
    std::thread::sleep(LONGEST_HOLD.saturating_sub(taken.elapsed().unwrap_or_default()));
    !tree::has_worked_since("git", folders, taken) && Stat::at(lock) == before
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}
