//! The system drops these locks when their process ends, so a dead owner never blocks anyone.

use super::{Run, Runs};
use crate::model::LOCK;
use anyhow::{Context, Result, bail};
use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

/// `is_live` holds a run's lock for an instant, so a refusal must last to count.
const TRIES: u32 = 25;
const PAUSE: Duration = Duration::from_millis(10);

const TREE_LOCK: &str = "tree.lock";

pub struct Lock {
    _held: File,
    _also: Option<File>,
}

impl Lock {
    fn take(path: &Path) -> Result<Option<Self>> {
        let cannot = || format!("cannot lock {}", path.display());
        let file = if path.is_dir() {
            File::open(path)
        } else {
            File::options().append(true).create(true).open(path)
        };
        let file = file.with_context(cannot)?;
        for _ in 0..TRIES {
            match file.try_lock() {
                Ok(()) => {
                    return Ok(Some(Self {
                        _held: file,
                        _also: None,
                    }));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(PAUSE),
                Err(TryLockError::Error(error)) => return Err(error).with_context(cannot),
            }
        }
        Ok(None)
    }
}

impl Run {
    /// Makes this process the run's one owner.
    pub fn lock(&self) -> Result<Lock> {
        let id = &self.id;
        Lock::take(&self.path(LOCK))?.with_context(|| {
            format!("run {id} is still running; wait for it, or end it with `flow stop {id}`")
        })
    }

    /// The file whose time says when the run's last process ended.
    pub fn stamp(&self) -> std::path::PathBuf {
        self.path(LOCK)
    }

    pub fn is_live(&self) -> bool {
        File::open(self.path(LOCK))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Makes this the one run that may write in the tree at `root`.
    pub fn lock_tree(&self, root: &Path) -> Result<Lock> {
        let runs = Runs::of(root);
        runs.prepare()?;
        // `git clean` may remove the file, and the first release does not lock the folder.
        let owner = runs.dir.join(TREE_LOCK);
        let folder = Lock::take(&runs.dir)?;
        let file = if folder.is_some() {
            Lock::take(&owner)?
        } else {
            None
        };
        let Some(held) = folder.zip(file) else {
            match std::fs::read_to_string(owner) {
                Ok(other) => {
                    bail!(
                        "run {other} is changing {}; wait for it, or end it with `flow stop {other}`",
                        root.display()
                    )
                }
                Err(_) => bail!(
                    "another run is changing {}; wait for it, or end it with `flow stop`",
                    root.display()
                ),
            }
        };
        let lock = Lock {
            _held: held.0._held,
            _also: Some(held.1._held),
        };
        self.sign_tree(root).map(|()| lock)
    }

    /// Says in the locked tree which run has it.
    pub fn sign_tree(&self, root: &Path) -> Result<()> {
        let path = Runs::of(root).dir.join(TREE_LOCK);
        std::fs::write(&path, &self.id).with_context(|| format!("cannot write {}", path.display()))
    }
}
