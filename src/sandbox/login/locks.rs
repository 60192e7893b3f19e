//! The locks on a user's login: flow's own, and those that the agent program takes outside the
//! sandbox.

use super::copy::LentGrants;
use crate::model::{FolderLock, Login};
use serde::{Deserialize, Serialize};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const RECORD_VERSION: u32 = 1;

/// The right to refresh a login, which one agent on the machine has at a time.
pub struct RefreshLock {
    folders: Vec<HeldFolder>,
    file: LockFile,
}

impl RefreshLock {
    /// Returns `None` while one of the user's own programs is refreshing the login.
    pub fn take(login: &Login, file: LockFile) -> io::Result<Option<Self>> {
        let folders = login.refresh_locks.iter().map(HeldFolder::take);
        let folders: Option<Vec<_>> = folders.collect::<io::Result<_>>()?;
        Ok(folders.map(|folders| Self { folders, file }))
    }

    pub fn file(&self) -> &LockFile {
        &self.file
    }

    /// Shows the user's programs that the holder of their locks is still alive.
    pub fn touch(&self) {
        for folder in self.folders.iter().filter_map(|held| held.0.as_ref()) {
            _ = File::open(folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        }
    }
}

/// A locked file beside the login. While the refresh lock is held, it says which copy has the
/// refresh token, so that a new token can be found after a power cut.
pub struct LockFile(File);

#[derive(Serialize, Deserialize)]
struct LockRecord<L> {
    version: u32,
    copy: PathBuf,
    lent: L,
}

impl LockFile {
    /// Returns `None` while another agent holds the refresh lock.
    pub fn lock(login: &Login) -> io::Result<Option<Self>> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).mode(0o600);
        let file = options.open(Self::path(login)?)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    pub fn has_record(login: &Login) -> bool {
        let found = Self::path(login).and_then(fs::metadata);
        found.is_ok_and(|found| found.len() > 0)
    }

    /// Returns the copy's path and the lent grants of a holder that never released the lock.
    pub fn record(&self) -> Option<(PathBuf, LentGrants)> {
        let record: LockRecord<LentGrants> =
            serde_json::from_reader(io::BufReader::new(&self.0)).ok()?;
        (record.version == RECORD_VERSION).then_some((record.copy, record.lent))
    }

    pub fn write(&self, copy: &Path, lent: &LentGrants) -> io::Result<()> {
        let record = LockRecord {
            version: RECORD_VERSION,
            copy: copy.into(),
            lent,
        };
        self.clear()?;
        self.0.write_all_at(&serde_json::to_vec(&record)?, 0)?;
        self.0.sync_data()
    }

    pub fn clear(&self) -> io::Result<()> {
        self.0.set_len(0)
    }

    fn path(login: &Login) -> io::Result<PathBuf> {
        Ok(login.file.canonicalize()?.with_added_extension("flow-lock"))
    }
}

/// A folder that serves as a lock. It is `None` if none can be made, as for the program itself.
pub struct HeldFolder(Option<PathBuf>);

impl HeldFolder {
    /// Returns `None` while another process holds the lock.
    pub fn take(lock: &FolderLock) -> io::Result<Option<Self>> {
        let touched = lock.path.metadata().and_then(|found| found.modified());
        // The clock may have been set back since.
        let age = touched.map(|time| time.elapsed().unwrap_or_else(|ahead| ahead.duration()));
        if age.is_ok_and(|age| age > lock.stale_after) {
            match fs::remove_dir(&lock.path) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(match fs::create_dir(&lock.path) {
            Ok(()) => Some(Self(Some(lock.path.clone()))),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => None,
            Err(_) => Some(Self(None)),
        })
    }
}

impl Drop for HeldFolder {
    fn drop(&mut self) {
        // A folder that stays behind goes stale, and the next taker removes it.
        _ = self.0.as_ref().map(fs::remove_dir);
    }
}
