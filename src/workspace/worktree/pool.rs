//! Where worktrees lie, and who is using which.
//!
//! Each checkout has a folder in the user's cache, with numbered slots in it. A slot holds a worktree
//! and flow's notes on it, whose names begin with a dot.

use super::retarget::Retarget;
use crate::disk::remove_all;
use crate::workspace::blobs::identify;
use crate::workspace::files;
use anyhow::{Context, Result};
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How many worktrees of a checkout outlive a run.
const KEPT: usize = 4;
const EXPIRY: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// Names the checkout.
const ROOT: &str = ".root";
const LOCK: &str = ".lock";
/// Names the folder of the run whose unfinished work is in the worktree.
const OWNER: &str = ".owner";
/// Says which files need not be copied again.
const RECORD: &str = ".record";
/// The first bytes of a record, with the version of its format.
const RECORD_HEADER: &[u8] = b"flow worktree 1\n";

pub struct Pool {
    dir: PathBuf,
    root: PathBuf,
}

/// No other process takes it while this lives.
pub struct Slot {
    pub(super) dir: PathBuf,
    pub(super) root: PathBuf,
    _lock: File,
}

impl Pool {
    fn home() -> Result<PathBuf> {
        Ok(crate::model::cache_folder()?.join("worktrees"))
    }

    pub fn of(root: &Path) -> Result<Self> {
        let id = identify(root.as_os_str().as_bytes(), 0, &mut io::sink())?;
        let name = crate::text::slug(&root.file_name().unwrap_or_default().to_string_lossy());
        Ok(Self {
            dir: Self::home()?.join(format!("{name}-{}", &id[..12])),
            root: root.into(),
        })
    }

    /// The first slot that is free, so that paths and build caches stay the same from run to run.
    pub fn take(&self) -> Result<Slot> {
        let mut number = 0;
        loop {
            let dir = self.dir.join(number.to_string());
            let made = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
            let slot = made.and_then(|()| self.free_slot(&dir)).with_context(|| {
                format!(
                    "cannot make a worktree in {}; set XDG_CACHE_HOME to a folder with room",
                    dir.display()
                )
            })?;
            if let Some(slot) = slot {
                write_path(&self.dir.join(ROOT), &self.root)?;
                return Ok(slot);
            }
            number += 1;
        }
    }

    fn free_slot(&self, dir: &Path) -> io::Result<Option<Slot>> {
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
        Ok((!is_being_removed && !is_owned).then(|| Slot {
            dir: dir.into(),
            root: self.root.clone(),
            _lock: lock,
        }))
    }

    /// None before the first worktree has made the pool's folder.
    fn slots(&self) -> impl Iterator<Item = (usize, PathBuf)> {
        let names = files::entries(&self.dir).into_iter().flatten();
        names.filter_map(|(name, _)| Some((name.to_str()?.parse().ok()?, self.dir.join(name))))
    }

    /// Frees the slots that hold work of the run in that folder, but for those with one of the `needed` worktrees.
    pub fn release(&self, run: &Path, needed: &[PathBuf]) -> Result<()> {
        for (_, slot) in self
            .slots()
            .filter(|(_, slot)| !needed.iter().any(|worktree| worktree.starts_with(slot)))
        {
            if read_path(&slot.join(OWNER)).is_some_and(|owner| owner == run) {
                remove_all(&slot.join(OWNER))?;
            }
        }
        Ok(())
    }

    /// Whether the slot of a worktree now holds the work of another run than the one in that folder.
    pub fn is_anothers(worktree: &Path, run: &Path) -> bool {
        let is_in_slot = worktree.with_file_name(LOCK).exists();
        is_in_slot && read_path(&worktree.with_file_name(OWNER)).is_none_or(|owner| owner != run)
    }

    /// Removes every worktree that is free. Gives their number.
    pub fn clear(&self) -> Result<usize> {
        self.remove_free(|_, _| true)
    }

    fn remove_free(&self, is_unwanted: impl Fn(usize, &Path) -> bool) -> Result<usize> {
        let mut removed = 0;
        for (_, dir) in self
            .slots()
            .filter(|(number, dir)| is_unwanted(*number, dir))
        {
            if let Some(slot) = self
                .free_slot(&dir)
                .with_context(|| format!("cannot lock {}", dir.display()))?
            {
                slot.remove_entries(|name| name != LOCK)?;
                remove_all(&dir)?;
                removed += 1;
            }
        }
        if removed > 0 && self.slots().next().is_none() {
            remove_all(&self.dir.join(ROOT))?;
            // Another run may just have made a slot in it.
            _ = fs::remove_dir(&self.dir);
        }
        Ok(removed)
    }

    /// Of every checkout, removes the free worktrees that are too many, long unused, or whose checkout is gone.
    pub fn expire_all() -> Result<()> {
        let home = Self::home()?;
        for (name, _) in files::entries(&home).into_iter().flatten() {
            let dir = home.join(name);
            let Some(root) = read_path(&dir.join(ROOT)) else {
                continue;
            };
            let is_gone = !root.exists();
            Self { dir, root }.remove_free(|number, slot| {
                let used = slot.metadata().and_then(|folder| folder.modified());
                is_gone
                    || number >= KEPT
                    || used.is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > EXPIRY))
            })?;
        }
        Ok(())
    }

    /// How many worktrees the checkout has, and their size in bytes.
    pub fn usage(&self) -> (usize, u64) {
        (self.slots().count(), files::size_of(&self.dir))
    }
}

impl Slot {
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
            !is_own(name) && ![LOCK, OWNER, RECORD].iter().any(|note| name == note)
        })
    }

    fn remove_entries(&self, is_unwanted: impl Fn(&OsString) -> bool) -> Result<()> {
        let entries = files::entries(&self.dir)
            .with_context(|| format!("cannot read {}", self.dir.display()))?;
        entries
            .iter()
            .filter(|(name, _)| is_unwanted(name))
            .try_for_each(|(name, _)| remove_all(&self.dir.join(name)))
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
    [RECORD_HEADER, &super::mirror::hash(retarget).to_le_bytes()].concat()
}

fn read_path(note: &Path) -> Option<PathBuf> {
    fs::read(note)
        .ok()
        .map(|bytes| OsString::from_vec(bytes).into())
}

fn write_path(note: &Path, path: &Path) -> Result<()> {
    if read_path(note).is_some_and(|written| written == path) {
        return Ok(());
    }
    fs::write(note, path.as_os_str().as_bytes())
        .with_context(|| format!("cannot write {}", note.display()))
}
