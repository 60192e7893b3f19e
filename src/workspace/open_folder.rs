use super::stat::Stat;
use anyhow::{Context, Result};
use rustix::fs::{AtFlags, statat};
use std::ffi::OsStr;
use std::fs::File;
use std::path::Path;

/// A folder that the kernel need not find again for each of its many files.
pub(super) struct OpenFolder(File);

impl OpenFolder {
    pub fn at(dir: &Path) -> Result<Self> {
        let folder = File::open(dir).with_context(|| format!("cannot read {}", dir.display()))?;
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
