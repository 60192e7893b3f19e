//! An agent's copy of a login, in a folder that the agent can change at any time.

use crate::disk::remove;
use rustix::fs::{Mode, OFlags};
use serde_json::Value as Json;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

const MAX_LOGIN: u64 = 1 << 20;

pub struct Copy {
    /// It leads through `_folder`, so that no link which the agent makes later can redirect it.
    path: PathBuf,
    _folder: File,
}

impl Copy {
    /// Waits until the keeper of a killed run has finished with the folder.
    pub fn open(path: &Path) -> io::Result<Self> {
        let folder = File::open(path.with_file_name(""))?;
        folder.lock()?;
        let held = PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd()));
        Ok(Self {
            path: held.join(path.file_name().unwrap_or_default()),
            _folder: folder,
        })
    }

    pub fn read(&self) -> Option<Json> {
        read(&self.path)
    }

    pub fn write(&self, content: &[u8]) -> io::Result<()> {
        let draft = self.path.with_extension("flow-draft");
        remove(&draft)?;
        let mut options = OpenOptions::new();
        options.write(true).create_new(true).mode(0o600);
        options.open(&draft)?.write_all(content)?;
        fs::rename(draft, &self.path)
    }

    pub fn remove(&self) -> io::Result<()> {
        remove(&self.path)
    }
}

/// `None` unless it is a plain file of JSON.
pub fn read(path: &Path) -> Option<Json> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty()).ok()?);
    file.metadata().ok().filter(fs::Metadata::is_file)?;
    let mut content = Vec::new();
    file.take(MAX_LOGIN).read_to_end(&mut content).ok()?;
    serde_json::from_slice(&content).ok()
}
