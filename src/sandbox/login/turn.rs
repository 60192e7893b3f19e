//! The locks on a user's login: flow's own, and those that the agent program takes outside the
//! sandbox.

use super::tokens::Lent;
use crate::model::{FolderLock, Login};
use serde::{Deserialize, Serialize};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const RECORD_VERSION: u32 = 1;

/// The right to refresh a login, which one agent on the machine has at a time.
pub struct Turn {
    folders: Vec<HeldFolder>,
    file: TurnFile,
}

impl Turn {
    /// `None` while one of the user's own programs is refreshing the login.
    pub fn take(login: &Login, file: TurnFile) -> io::Result<Option<Self>> {
        let folders = login.refresh_locks.iter().map(HeldFolder::take);
        let folders: Option<Vec<_>> = folders.collect::<io::Result<_>>()?;
        Ok(folders.map(|folders| Self { folders, file }))
    }

    pub fn file(&self) -> &TurnFile {
        &self.file
    }

    /// Shows the user's programs that the holder of their locks is still alive.
    pub fn touch(&self) {
        for folder in self.folders.iter().filter_map(|held| held.0.as_ref()) {
            _ = File::open(folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        }
    }
}

/// A locked file beside the login. During a turn it says where the refresh token has gone, so that
/// a new one can be found after a power cut.
pub struct TurnFile(File);

#[derive(Serialize, Deserialize)]
struct Record<L> {
    version: u32,
    copy: PathBuf,
    lent: L,
}

impl TurnFile {
    /// `None` while another agent has the turn.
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

    /// The copy of a turn that was never ended, and what was lent to it.
    pub fn record(&self) -> Option<(PathBuf, Lent)> {
        let record: Record<Lent> = serde_json::from_reader(io::BufReader::new(&self.0)).ok()?;
        (record.version == RECORD_VERSION).then_some((record.copy, record.lent))
    }

    pub fn write(&self, copy: &Path, lent: &Lent) -> io::Result<()> {
        let record = Record {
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

/// It holds no folder if none can be made there, in which case the program goes without it too.
pub struct HeldFolder(Option<PathBuf>);

impl HeldFolder {
    /// `None` while another process holds it.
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
        // One that stays behind goes stale.
        _ = self.0.as_ref().map(fs::remove_dir);
    }
}
