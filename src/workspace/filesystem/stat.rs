//! A stat is what the file system says of a file. While it stays the same, so does the content.

use crate::model::FileMode;
use anyhow::{Context, Result};
use rustix::fs::{AtFlags, FileType, Mode, OFlags, RawMode, open, statat};
use serde::{Deserialize, Serialize};
use std::ffi::OsStr;
use std::fs::Metadata;
use std::hash::Hash;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

pub const SECOND: i64 = 1_000_000_000;
/// The kernel's clock for files stands still for at most this long.
pub const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stat {
    pub inode: u64,
    pub size: u64,
    pub bits: u32,
    /// Both times are in nanoseconds since 1970.
    pub modified: i64,
    pub changed: i64,
}

impl From<Metadata> for Stat {
    fn from(file: Metadata) -> Self {
        Self {
            inode: file.ino(),
            size: file.size(),
            bits: file.mode(),
            modified: Self::time(file.mtime(), file.mtime_nsec()),
            changed: Self::time(file.ctime(), file.ctime_nsec()),
        }
    }
}

impl Stat {
    /// Follows no link, and gives `None` if nothing can be reached at `path`. That may also be for
    /// want of permission, so a comparison looks again before it records a deletion.
    pub fn at(path: &Path) -> Option<Self> {
        path.symlink_metadata().ok().map(Self::from)
    }

    pub fn time(seconds: i64, nanoseconds: i64) -> i64 {
        seconds.wrapping_mul(SECOND).wrapping_add(nanoseconds)
    }

    fn kind(self) -> FileType {
        FileType::from_raw_mode(self.bits as RawMode)
    }

    pub fn is_folder(self) -> bool {
        self.kind() == FileType::Directory
    }

    /// Gives `None` for what flow does not copy or land, such as a folder or a socket.
    pub fn mode(self) -> Option<FileMode> {
        match self.kind() {
            FileType::Symlink => Some(FileMode::Link),
            FileType::RegularFile if self.bits & 0o100 == 0 => Some(FileMode::File),
            FileType::RegularFile => Some(FileMode::Executable),
            _ => None,
        }
    }

    pub fn is_link(self) -> bool {
        self.kind() == FileType::Symlink
    }

    pub fn permissions(self) -> u32 {
        self.bits & 0o7777
    }

    /// Gives the moment after which a write changes the file's time, and the clock's tick.
    fn settles(self) -> (SystemTime, Duration) {
        // Some file systems count in whole seconds.
        let tick = if self.changed % SECOND == 0 {
            Duration::from_secs(2)
        } else {
            CLOCK_TICK
        };
        let changed = Duration::from_nanos(self.changed.try_into().unwrap_or(0));
        (SystemTime::UNIX_EPOCH + changed + tick, tick)
    }

    pub fn is_settled_by(self, moment: SystemTime) -> bool {
        self.settles().0 <= moment
    }

    /// Returns once a further write to any of these files would give it another time.
    pub fn wait_until_settled(stats: impl Iterator<Item = Self>) {
        let Some((safe, tick)) = stats.max_by_key(|stat| stat.changed).map(Self::settles) else {
            return;
        };
        if let Ok(left) = safe.duration_since(SystemTime::now()) {
            std::thread::sleep(left.min(tick));
        }
    }
}

/// A folder that the kernel need not find again for each of its many files.
pub struct OpenFolder(OwnedFd);

impl OpenFolder {
    pub fn at(dir: &Path) -> Result<Self> {
        // A step may have left a pipe in its place, and opening that would wait for ever.
        let folder = open(dir, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            .with_context(|| format!("cannot read {}", dir.display()))?;
        Ok(Self(folder))
    }

    /// Works like [`Stat::at`], for a path that starts at this folder.
    pub fn stat(&self, path: &OsStr) -> Option<Stat> {
        let found = statat(&self.0, path, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        // The types of these fields differ between systems.
        Some(Stat {
            inode: found.st_ino as _,
            size: found.st_size as _,
            bits: found.st_mode as _,
            modified: Stat::time(found.st_mtime as _, found.st_mtime_nsec as _),
            changed: Stat::time(found.st_ctime as _, found.st_ctime_nsec as _),
        })
    }
}
