//! The system drops these locks when their process ends, so a dead owner never blocks anyone.

use super::run::LOCK;
use super::{Run, Runs};
use anyhow::{Context, Result, bail};
use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::Path;
use std::time::Duration;

/// `is_live` holds a run's lock for an instant, so a refusal must last to count.
const TRIES: u32 = 25;
const PAUSE: Duration = Duration::from_millis(10);

pub struct Lock(File);

impl Lock {
    fn take(path: &Path) -> Result<Option<Self>> {
        let cannot = || format!("cannot lock {}", path.display());
        let file = File::options().append(true).create(true).open(path).with_context(cannot)?;
        for _ in 0..TRIES {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(file))),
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
        Lock::take(&self.path(LOCK))?
            .with_context(|| format!("run {id} is still running; wait for it, or end it with `flow stop {id}`"))
    }

    /// The file whose time says when the run's last process ended.
    pub fn stamp(&self) -> std::path::PathBuf {
        self.path(LOCK)
    }

    pub fn is_live(&self) -> bool {
        File::open(self.path(LOCK)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Makes this the one run that may write in the tree at `root`.
    pub fn lock_tree(&self, root: &Path) -> Result<Lock> {
        let runs = Runs::of(root);
        runs.prepare()?;
        let path = runs.dir.join("tree.lock");
        let Some(mut lock) = Lock::take(&path)? else {
            let other = std::fs::read_to_string(path)?;
            bail!("run {other} is changing {}; wait for it, or end it with `flow stop {other}`", root.display());
        };
        lock.name_owner(&self.id)?;
        Ok(lock)
    }
}

impl Lock {
    pub fn name_owner(&mut self, id: &str) -> Result<()> {
        self.0.set_len(0)?;
        Ok(self.0.write_all(id.as_bytes())?)
    }
}
