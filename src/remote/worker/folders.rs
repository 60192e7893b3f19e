//! A worker's folders, in the user's cache. Several workers may share them.
//!
//! `repos/KEY/` has a repo's objects, and a checkout for each attempt that works on it at once.
//! `steps/KEY/` stands in for a run's folder, and keeps one step's conversation between attempts.

use crate::disk::{paths_in, remove_all};
use crate::folder::{RunFolder, digest};
use crate::model::{Places, RepoId, STATE, cache_folder};
use crate::remote::messages::Assignment;
use crate::workspace::blocking;
use crate::workspace::worktree::WorktreePool;
use anyhow::{Context, Result};
use std::cell::Cell;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// These say how many folders of each kind stay, and for how long after their last use.
const KEPT_REPOS: (usize, Duration) = (32, Duration::from_secs(14 * 24 * 60 * 60));
const KEPT_STEPS: (usize, Duration) = (1000, Duration::from_secs(3 * 24 * 60 * 60));
const EXPIRY_INTERVAL: Duration = Duration::from_secs(60);
/// This limit leaves room for what a worktree's pool adds to a repo's name.
const MAX_NAME: usize = 100;

pub struct WorkerFolders {
    dir: PathBuf,
    expired: Cell<Option<Instant>>,
}

/// The folders that one attempt has to itself.
pub struct JobFolders {
    pub objects: PathBuf,
    pub checkout: PathBuf,
    pub folder: RunFolder,
    _locks: [File; 3],
}

impl WorkerFolders {
    pub fn open() -> Result<Self> {
        let dir = cache_folder()?.join("worker");
        open_folder(&dir)?;
        Ok(Self {
            dir: dir.canonicalize()?,
            expired: Cell::new(None),
        })
    }

    pub fn holds(&self, path: &Path) -> bool {
        path.canonicalize()
            .is_ok_and(|path| path.starts_with(&self.dir))
    }

    pub async fn take_for(&self, assignment: &Assignment) -> Result<JobFolders> {
        let step = format!(
            "{} {}",
            assignment.run_key, assignment.request.workspace.step
        );
        let key = |text: &str| digest(text.as_bytes())[..16].to_owned();
        let folder = self.dir.join("steps").join(key(&step));
        let repo = self.dir.join("repos").join(key(&assignment.repo_key));
        let name = Some(assignment.repo_name.clone()).filter(|name| is_folder_name(name));
        blocking(move || {
            // An earlier attempt of the step may still be ending.
            let of_step = lock_folder(&folder, File::lock)?;
            let of_repo = lock_folder(&repo, File::lock_shared)?;
            let (slot, of_slot) = first_free(&repo)?;
            let folders = JobFolders {
                objects: repo.join("objects.git"),
                checkout: slot.join(name.as_deref().unwrap_or("repo")),
                folder: RunFolder { dir: folder },
                _locks: [of_step, of_repo, of_slot],
            };
            fs::create_dir_all(&folders.checkout)?;
            folders.clear()?;
            Ok(folders)
        })
        .await
    }

    /// Removes the folders that are too old or too many. It does so at most once a minute.
    pub async fn expire(&self) -> Result<()> {
        if self
            .expired
            .get()
            .is_some_and(|last| last.elapsed() < EXPIRY_INTERVAL)
        {
            return Ok(());
        }
        self.expired.set(Some(Instant::now()));
        let dir = self.dir.clone();
        blocking(move || {
            remove_old(&dir.join("repos"), KEPT_REPOS)?;
            remove_old(&dir.join("steps"), KEPT_STEPS)?;
            WorktreePool::expire_all()
        })
        .await
    }
}

impl JobFolders {
    /// The attempt's repo is the only one here.
    pub fn places(&self, repo: &RepoId) -> Places {
        let own = repo
            .name()
            .map(|name| (name.to_owned(), self.checkout.clone()));
        Places {
            run: self.folder.dir.clone(),
            project: self.checkout.clone(),
            repos: own.into_iter().collect(),
            trees: Default::default(),
        }
    }

    /// Empties the step's folder, except for the conversation and the ignored files that it has
    /// made.
    pub fn clear(&self) -> Result<()> {
        for entry in paths_in(&self.folder.dir)
            .into_iter()
            .chain(paths_in(&self.folder.path("patches")))
        {
            let stays = entry.ends_with(STATE)
                || entry.ends_with("patches")
                || entry.extension().is_some_and(|end| end == "ignored");
            if !stays {
                remove_all(&entry)?;
            }
        }
        WorktreePool::for_steps(&self.checkout)?.release_all()
    }
}

pub fn is_folder_name(name: &str) -> bool {
    !["", ".", ".."].contains(&name) && !name.contains(['/', '\0']) && name.len() <= MAX_NAME
}

fn open_folder(dir: &Path) -> Result<File> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(dir);
    made.and_then(|()| File::open(dir)).with_context(|| {
        format!(
            "cannot make {}; set XDG_CACHE_HOME to a folder with room",
            dir.display()
        )
    })
}

/// Locks a folder, and marks it as used.
fn lock_folder(dir: &Path, lock: fn(&File) -> std::io::Result<()>) -> Result<File> {
    loop {
        let folder = open_folder(dir)?;
        lock(&folder)?;
        folder.set_modified(SystemTime::now())?;
        // `expire` may have removed the folder before it was locked.
        if std::os::unix::fs::MetadataExt::nlink(&folder.metadata()?) > 0 {
            return Ok(folder);
        }
    }
}

/// Locks the repo's first free checkout, whose dependencies and worktree are most likely warm.
fn first_free(repo: &Path) -> Result<(PathBuf, File)> {
    let mut number = 0;
    loop {
        let slot = repo.join(number.to_string());
        let folder = open_folder(&slot)?;
        match folder.try_lock() {
            Ok(()) => return Ok((slot, folder)),
            Err(fs::TryLockError::WouldBlock) => number += 1,
            Err(fs::TryLockError::Error(error)) => return Err(error.into()),
        }
    }
}

fn remove_old(dir: &Path, (most, longest): (usize, Duration)) -> Result<()> {
    let idle = |path: &PathBuf| path.metadata().ok()?.modified().ok()?.elapsed().ok();
    let mut folders = paths_in(dir);
    folders.sort_by_cached_key(idle);
    for (position, folder) in folders.iter().enumerate() {
        if (position >= most || idle(folder) > Some(longest))
            && let Ok(lock) = File::open(folder)
            && lock.try_lock().is_ok()
        {
            remove_all(folder)?;
        }
    }
    Ok(())
}
