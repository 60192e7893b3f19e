use super::stat::Stat;
use anyhow::{Context, Result};
use rustix::fs::{AtFlags, Mode, OFlags, open, statat};
use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::path::Path;

/// A folder that the kernel need not find again for each of its many files.
pub(super) struct OpenFolder(OwnedFd);

impl OpenFolder {
    pub fn at(dir: &Path) -> Result<Self> {
        // A step may have left a pipe in its place, and opening that would wait for ever.
        let folder = open(dir, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())
            .with_context(|| format!("cannot read {}", dir.display()))?;
        Ok(Self(folder))
    }

    /// Like [`Stat::at`], for a path from this folder.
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
