//! Temporary folders that `flow clean` can tell from all others, since a killed flow leaves them
//! behind.

use super::files::{paths_in, remove_all};
use anyhow::{Context, Result};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const PREFIX: &str = "flow-";
/// This file marks a folder as flow's. It is written once the folder is locked.
const SIGN: &str = ".flow-temporary";

/// A folder that is locked while this value lives, and removed when it is dropped.
pub struct Temporary {
    path: PathBuf,
    _lock: File,
}

impl Temporary {
    /// Makes a folder in the system's temporary folder, with `purpose` in its name.
    pub fn new(purpose: &str) -> Result<Self> {
        let parent = std::env::temp_dir();
        Self::inside(&parent, purpose).with_context(|| {
            format!(
                "cannot make a folder in {}; set TMPDIR to one that you can write in",
                parent.display()
            )
        })
    }

    pub fn inside(parent: &Path, purpose: &str) -> io::Result<Self> {
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new()
            .prefix(&format!("{PREFIX}{purpose}-"))
            .permissions(private)
            .tempdir_in(parent)?;
        let lock = File::open(&folder)?;
        lock.lock()?;
        File::create(folder.path().join(SIGN))?;
        Ok(Self {
            path: folder.keep(),
            _lock: lock,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes this user's temporary folders that no running flow has locked.
    pub fn remove_abandoned() -> Result<()> {
        // If the system's temporary folder cannot be listed, nothing is removed.
        for path in paths_in(&std::env::temp_dir()) {
            let is_users = |found: fs::Metadata| {
                found.is_dir() && found.uid() == rustix::process::geteuid().as_raw()
            };
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_flows = name.starts_with(PREFIX)
                && path.symlink_metadata().is_ok_and(is_users)
                && path.join(SIGN).exists();
            if is_flows && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok()) {
                remove_all(&path)?;
            }
        }
        Ok(())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        // If this fails, `flow clean` tries again and reports what it cannot remove.
        _ = remove_all(&self.path);
    }
}
