//! The system drops these locks when their process ends, so a dead owner never blocks anyone.

use anyhow::{Context, Result};
use std::fs::{File, TryLockError};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

/// `is_live` holds a run's lock for an instant, so a lock that is taken is tried several times.
const TRIES: u32 = 25;
const PAUSE: Duration = Duration::from_millis(10);

/// A file lock that is held until this value is dropped.
pub struct Lock {
    files: Vec<File>,
}

impl Lock {
    /// Gives the locked files. Another process that is given them holds the lock too.
    pub fn files(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.files.iter().map(AsFd::as_fd)
    }

    pub fn inherit(files: Vec<OwnedFd>) -> Self {
        Self {
            files: files.into_iter().map(File::from).collect(),
        }
    }

    /// Takes the lock at `path`, or gives `None` if another process holds it.
    pub fn take(path: &Path) -> Result<Option<Self>> {
        Ok(lock(path)?.map(|file| Self { files: vec![file] }))
    }

    /// Blocks until the lock is free. This only suits a lock that is never held for long.
    pub fn wait_for(path: &Path) -> Result<Self> {
        let file = File::options().append(true).create(true).open(path);
        let locked = file.and_then(|file| file.lock().map(|()| file));
        let file = locked.with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Self { files: vec![file] })
    }
}

fn lock(path: &Path) -> Result<Option<File>> {
    let cannot = || format!("cannot lock {}", path.display());
    let file = if path.is_dir() {
        File::open(path)
    } else {
        File::options().append(true).create(true).open(path)
    };
    let file = file.with_context(cannot)?;
    for _ in 0..TRIES {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
            Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
        }
    }
    Ok(None)
}
