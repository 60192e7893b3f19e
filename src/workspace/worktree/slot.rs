//! A slot is one folder of a pool. It holds a worktree, and flow's notes on it in dot files.
//!
//! A slot's name is never used again. So an agent whose slot was deleted cannot write into another
//! run's, and a slot that has lost its lock file is known to be lost.

use super::retarget::Retarget;
use crate::disk::{self, read_plain, remove_all};
use crate::model::{Change, JOURNAL};
use crate::workspace::filesystem::{Stat, encode_hashes, files, hash, read_hashes};
use anyhow::{Context, Result};
use foldhash::HashSet;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

pub(super) const LOCK: &str = ".lock";

/// This note names the folder of the run whose unfinished work is in the worktree.
const OWNER: &str = ".owner";

/// This note tells the worktree's folder from another that was later made at the same path.
const IDENTITY: &str = ".identity";

/// This note says that a run in the sandbox has had the slot.
const CONFINED: &str = ".confined";

/// This note says which files need not be copied again.
const RECORD: &str = ".record";

/// The time of this note says when the worktree was filled ahead of a step in the checkout.
const STAMP: &str = ".stamp";

/// This folder has the user's versions of the ignored files that a step in the checkout may change.
const SAVED: &str = ".saved";

/// This note lists what `setup` has done to the worktree's files that are not ignored.
const SETUP: &str = ".setup";

/// The first bytes of a record, with the version of its format.
const RECORD_HEADER: &[u8] = b"flow worktree 1\n";

/// No other process can take the slot while this value lives.
pub struct Slot {
    pub(super) dir: PathBuf,
    pub(super) root: PathBuf,
    _lock: File,
}

/// What to do with a slot whose owner's folder cannot be found.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Orphans {
    Leave,
    Take,
}

impl Slot {
    /// Adds a free slot to the pool in that folder. Its name is the time, so names sort by age.
    pub(super) fn create_in(pool: &Path) -> io::Result<()> {
        let dir = pool.join(format!("{:x}", jiff::Timestamp::now().as_millisecond()));
        DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        File::create(dir.join(LOCK)).map(drop)
    }

    /// Locks the slot at `dir`, or gives `None` if it is in use.
    pub(super) fn try_take(dir: &Path, root: &Path, orphans: Orphans) -> io::Result<Option<Slot>> {
        let lock = match File::options().append(true).open(dir.join(LOCK)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            lock => lock?,
        };
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let is_being_removed = lock.metadata()?.nlink() == 0;
        let is_taken_over = || orphans == Orphans::Take && owner(dir).is_some_and(is_missing);
        let is_owned = dir.join(OWNER).try_exists()? && !is_taken_over();
        Ok((!is_being_removed && !is_owned).then(|| Self {
            dir: dir.into(),
            root: root.into(),
            _lock: lock,
        }))
    }

    /// Whether its folder is still the one that this process has locked.
    pub fn exists(&self) -> bool {
        self.dir.join(LOCK).exists()
    }

    /// Call this once the worktree's folder has been made.
    pub(super) fn note_identity(&self) -> Result<()> {
        let note = self.dir.join(IDENTITY);
        disk::write(&note, identity(&self.worktree()).unwrap_or_default())
    }

    /// Whether the worktree at that path has been deleted, even if another folder has its path now.
    pub fn is_lost(worktree: &Path) -> bool {
        let Some(found) = identity(worktree) else {
            return true;
        };
        let noted = read_plain(&worktree.with_file_name(IDENTITY));
        // A worktree that was restored from a backup is another folder too, but it has its repo.
        let is_replaced = noted.is_ok_and(|noted| noted != found)
            && !worktree.join(".git/objects/info/alternates").exists();
        is_replaced || !worktree.with_file_name(LOCK).exists()
    }

    /// Whether the slot of that worktree is no longer kept for the run in that folder.
    pub fn is_given_up(worktree: &Path, run: &Path) -> bool {
        let is_in_slot = worktree.with_file_name(LOCK).exists();
        is_in_slot && read_path(&worktree.with_file_name(OWNER)).is_none_or(|owner| owner != run)
    }

    /// Keeps a worktree that the run's journal names for the run, after its folder has moved to `run`.
    pub fn follow_run(worktree: &Path, run: &Path) -> Result<()> {
        let note = worktree.with_file_name(OWNER);
        let has_moved = |owner: PathBuf| owner.file_name() == run.file_name() && is_missing(owner);
        if read_path(&note).is_some_and(has_moved) {
            write_path(&note, run)?;
        }
        Ok(())
    }

    /// Gives the worktree's path. It has the checkout's name, which some tools take for the
    /// project's.
    pub(super) fn worktree(&self) -> PathBuf {
        let name = self
            .root
            .file_name()
            .filter(|name| !name.as_bytes().starts_with(b"."));
        self.dir.join(name.unwrap_or("repo".as_ref()))
    }

    /// Gives the path for the copy of a virtualenv that lies outside the checkout.
    pub(super) fn virtualenv(&self) -> PathBuf {
        self.dir.join(".virtualenv")
    }

    /// Gives the path that stands for a build folder of cargo's outside the checkout.
    pub(super) fn cargo_target(&self) -> PathBuf {
        self.dir.join(super::cargo::OWN_TARGET)
    }

    /// Keeps the worktree for the run in that folder, also once this process is gone.
    pub fn claim(&self, run: &Path) -> Result<()> {
        write_path(&self.dir.join(OWNER), run)
    }

    /// Notes whether the slot is used in the sandbox. A build cache may hold programs, so the slot
    /// is emptied before it is used outside the sandbox again.
    pub fn set_confined(&self, is_confined: bool) -> Result<()> {
        let note = self.dir.join(CONFINED);
        if is_confined {
            return disk::write(&note, "");
        }
        if note.exists() {
            self.remove_entries(|name| ![LOCK, OWNER, CONFINED].iter().any(|note| name == note))?;
            remove_all(&note)?;
        }
        Ok(())
    }

    /// Gives the file system's present time, and notes it. Any later write has a later time.
    pub(super) fn stamp(&self) -> Result<i64> {
        let note = self.dir.join(STAMP);
        disk::write(&note, "stamp")?;
        let stat = Stat::at(&note).context("the worktree has been deleted")?;
        Stat::wait_until_settled(std::iter::once(stat));
        Ok(stat.changed)
    }

    pub(super) fn stamped_at(&self) -> Option<i64> {
        Stat::at(&self.dir.join(STAMP)).map(|note| note.changed)
    }

    pub(super) fn saved_copy(&self, original: &Path) -> PathBuf {
        self.dir.join(SAVED).join(format!("{:x}", hash(original)))
    }

    /// Removes the saved copies, except for those of the `needed` files.
    pub(super) fn remove_saved_copies<'a>(
        &self,
        needed: impl Iterator<Item = &'a Path>,
    ) -> Result<()> {
        let needed: Vec<PathBuf> = needed.map(|path| self.saved_copy(path)).collect();
        let mut saved = disk::paths_in(&self.dir.join(SAVED)).into_iter();
        saved.try_for_each(|copy| {
            if needed.contains(&copy) {
                Ok(())
            } else {
                remove_all(&copy)
            }
        })
    }

    pub(super) fn note_setup(&self, changes: &[Change]) -> Result<()> {
        disk::write(&self.dir.join(SETUP), serde_json::to_vec(changes)?)
    }

    /// What `setup` has done to the files of the worktree at that path, which is no step's work.
    pub fn setup_changes(worktree: &Path) -> Vec<Change> {
        let note = read_plain(&worktree.with_file_name(SETUP)).unwrap_or_default();
        serde_json::from_str(&note).unwrap_or_default()
    }

    pub fn release(&self) -> Result<()> {
        release(&self.dir)
    }

    /// The lock file goes last, so that a slot which a crash left half removed is still found.
    pub(super) fn remove(self) -> Result<()> {
        self.remove_entries(|name| name != LOCK)?;
        remove_all(&self.dir)
    }

    /// Removes the links to the checkout's siblings, and whatever a step has put there.
    pub(super) fn clear_beside_worktree(&self) -> Result<()> {
        let own = [self.worktree(), self.virtualenv(), self.cargo_target()];
        let is_own = |name: &OsString| {
            own.contains(&self.dir.join(name)) && files::is_folder(&self.dir.join(name))
        };
        self.remove_entries(|name| {
            !is_own(name)
                && ![LOCK, OWNER, RECORD, CONFINED, STAMP, SAVED]
                    .iter()
                    .any(|note| name == note)
        })
    }

    fn remove_entries(&self, is_unwanted: impl Fn(&OsString) -> bool) -> Result<()> {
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
        read_hashes(&self.dir.join(RECORD), &record_header(retarget))
    }

    pub(super) fn save_record(&self, retarget: &Retarget, pairs: Vec<u64>) -> Result<()> {
        let bytes = encode_hashes(&record_header(retarget), pairs);
        let path = self.dir.join(RECORD);
        // The file is made anew, so that the slot's own time says when it was last used.
        remove_all(&path)?;
        disk::write(&path, bytes)
    }
}

/// Gives the hashes in the slot's record, whatever its paths were retargeted to.
pub(super) fn recorded_pairs(slot: &Path) -> HashSet<u64> {
    read_hashes(&slot.join(RECORD), RECORD_HEADER)
}

pub(super) fn add_recorded_pairs(slot: &Path, pairs: Vec<u64>) -> Result<()> {
    let path = slot.join(RECORD);
    let file = File::options().append(true).create(true).open(&path);
    file.and_then(|mut file| file.write_all(&encode_hashes(&[], pairs)))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Gives the folder of the run whose unfinished work is in the slot.
pub(super) fn owner(slot: &Path) -> Option<PathBuf> {
    read_path(&slot.join(OWNER))
}

pub(super) fn release(slot: &Path) -> Result<()> {
    remove_all(&slot.join(OWNER))
}

/// A run whose folder cannot be read is taken to be there. A process that outlives a move of its
/// project may make the folder again, so it is the journal that counts.
fn is_missing(run: PathBuf) -> bool {
    run.join(JOURNAL).try_exists().is_ok_and(|exists| !exists)
}

/// Identifies a folder by its inode and, since inodes are reused, the time at which it was made. It
/// gives `None` if there is no folder at that path.
fn identity(folder: &Path) -> Option<String> {
    let found = folder.symlink_metadata().ok().filter(|it| it.is_dir())?;
    let created = found.created().ok();
    let created = created.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
    let nanoseconds = created.unwrap_or_default().as_nanos();
    Some(format!("{} {nanoseconds}", found.ino()))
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
    disk::write(note, path.as_os_str().as_bytes())
}
