//! A numbered folder of a pool. It holds a worktree and flow's notes on it, whose names begin with
//! a dot.

use super::retarget::Retarget;
use crate::disk::remove_all;
use crate::workspace::files;
use crate::workspace::hash::hash;
use anyhow::{Context, Result};
use foldhash::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

pub(super) const LOCK: &str = ".lock";

/// Names the folder of the run whose unfinished work is in the worktree.
pub(super) const OWNER: &str = ".owner";

/// Says that a run in the sandbox has had the slot.
const CONFINED: &str = ".confined";

/// Says which files need not be copied again.
const RECORD: &str = ".record";

/// The first bytes of a record, with the version of its format.
const RECORD_HEADER: &[u8] = b"flow worktree 1\n";

/// No other process takes it while this lives.
pub struct Slot {
    pub(super) dir: PathBuf,
    pub(super) root: PathBuf,
    _lock: File,
}

impl Slot {
    /// `None` if the slot at `dir` is in use.
    pub(super) fn try_take(dir: &Path, root: &Path) -> io::Result<Option<Slot>> {
        let lock = match File::options()
            .append(true)
            .create(true)
            .open(dir.join(LOCK))
        {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            lock => lock?,
        };
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let is_being_removed = lock.metadata()?.nlink() == 0;
        // In doubt, it is owned.
        let is_owned = dir.join(OWNER).try_exists()?
            && read_path(&dir.join(OWNER)).is_none_or(|run| run.try_exists().unwrap_or(true));
        Ok((!is_being_removed && !is_owned).then(|| Self {
            dir: dir.into(),
            root: root.into(),
            _lock: lock,
        }))
    }

    /// It has the checkout's name, from which some tools take the project's.
    pub(super) fn worktree(&self) -> PathBuf {
        let name = self
            .root
            .file_name()
            .filter(|name| !name.as_bytes().starts_with(b"."));
        self.dir.join(name.unwrap_or("repo".as_ref()))
    }

    /// The copy of a virtualenv that lies outside the checkout.
    pub(super) fn virtualenv(&self) -> PathBuf {
        self.dir.join(".virtualenv")
    }

    /// Stands for a build folder of cargo's that lies outside the checkout.
    pub(super) fn cargo_target(&self) -> PathBuf {
        self.dir.join(".cargo-target")
    }

    /// Keeps the worktree for the run in that folder, also once this process is gone.
    pub fn claim(&self, run: &Path) -> Result<()> {
        write_path(&self.dir.join(OWNER), run)
    }

    /// A build cache may hold programs, so what was made in the sandbox is never used outside it.
    pub fn set_confined(&self, is_confined: bool) -> Result<()> {
        let note = self.dir.join(CONFINED);
        if is_confined {
            return fs::write(&note, "")
                .with_context(|| format!("cannot write {}", note.display()));
        }
        if note.exists() {
            self.remove_entries(|name| ![LOCK, OWNER, CONFINED].iter().any(|note| name == note))?;
            remove_all(&note)?;
        }
        Ok(())
    }

    pub fn release(&self) -> Result<()> {
        remove_all(&self.dir.join(OWNER))
    }

    /// Removes the links to the checkout's siblings, and whatever a step has put there.
    pub(super) fn clear_beside_worktree(&self) -> Result<()> {
        let own = [self.worktree(), self.virtualenv(), self.cargo_target()];
        let is_own = |name: &OsString| {
            own.contains(&self.dir.join(name)) && files::is_folder(&self.dir.join(name))
        };
        self.remove_entries(|name| {
            !is_own(name)
                && ![LOCK, OWNER, RECORD, CONFINED]
                    .iter()
                    .any(|note| name == note)
        })
    }

    pub(super) fn remove_entries(&self, is_unwanted: impl Fn(&OsString) -> bool) -> Result<()> {
        let entries = files::entries(&self.dir)
            .with_context(|| format!("cannot read {}", self.dir.display()))?;
        for (name, _) in entries {
            if is_unwanted(&name) {
                remove_all(&self.dir.join(name))?;
            }
        }
        Ok(())
    }

    /// A record that cannot be used only means that the files are compared by their content.
    pub(super) fn record(&self, retarget: &Retarget) -> HashSet<u64> {
        let bytes = fs::read(self.dir.join(RECORD)).unwrap_or_default();
        let pairs = bytes
            .strip_prefix(&record_header(retarget)[..])
            .unwrap_or_default();
        pairs
            .as_chunks()
            .0
            .iter()
            .map(|&pair| u64::from_le_bytes(pair))
            .collect()
    }

    pub(super) fn save_record(&self, retarget: &Retarget, pairs: Vec<u64>) -> Result<()> {
        let mut bytes = record_header(retarget);
        bytes.extend(pairs.into_iter().flat_map(u64::to_le_bytes));
        let path = self.dir.join(RECORD);
        // A new file, so that the slot's own time says when it was last used.
        remove_all(&path)?;
        fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))
    }
}

fn record_header(retarget: &Retarget) -> Vec<u8> {
    [RECORD_HEADER, &hash(retarget).to_le_bytes()].concat()
}

pub(super) fn read_path(note: &Path) -> Option<PathBuf> {
    fs::read(note)
        .ok()
        .map(|bytes| OsString::from_vec(bytes).into())
}

pub(super) fn write_path(note: &Path, path: &Path) -> Result<()> {
    if read_path(note).is_some_and(|written| written == path) {
        return Ok(());
    }
    fs::write(note, path.as_os_str().as_bytes())
        .with_context(|| format!("cannot write {}", note.display()))
}
