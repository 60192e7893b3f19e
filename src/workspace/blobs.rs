//! Stores both versions of every changed file, byte for byte, as plain files in the run's folder.

use super::filesystem::{Stat, files, have_same_bytes};
use crate::disk;
use crate::model::{Blob, Change, FileMode};
use anyhow::{Context, Result};
use sha1::{Digest, Sha1};
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A larger file is neither merged nor shown in a patch, since git would read it into memory.
pub(super) const LARGE_FILE: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub struct Blobs(pub PathBuf);

/// Opens a file's bytes. For a link, the bytes are the path that it leads to.
pub(super) fn content(path: &Path, stat: Stat) -> io::Result<Box<dyn Read>> {
    Ok(match stat.is_link() {
        true => Box::new(Cursor::new(path.read_link()?.into_os_string().into_vec())),
        false => Box::new(File::open(path)?),
    })
}

/// Copies `content`, and gives the id that git would give it.
pub(super) fn identify(content: impl Read, size: u64, copy: &mut impl Write) -> io::Result<String> {
    let mut hasher = Sha1::new_with_prefix(format!("blob {size}\0"));
    let mut content = BufReader::with_capacity(64 << 10, content);
    loop {
        let chunk = content.fill_buf()?;
        if chunk.is_empty() {
            return Ok(crate::text::hex(&hasher.finalize()));
        }
        hasher.update(chunk);
        copy.write_all(chunk)?;
        let length = chunk.len();
        content.consume(length);
    }
}

pub fn blob_id(content: &[u8]) -> String {
    // Neither reading from memory nor writing to nowhere can fail.
    identify(content, content.len() as u64, &mut io::sink()).unwrap_or_default()
}

impl Blob {
    pub(super) fn new(id: String, stat: Stat) -> Option<Self> {
        let permissions = Some(stat.permissions()).filter(|_| !stat.is_link() && stat.inode != 0);
        Some(Self {
            id,
            mode: stat.mode()?,
            permissions,
        })
    }

    pub(super) fn lost(stat: Stat) -> Option<Self> {
        Self::new(
            format!("{}{}-{}", crate::model::LOST, stat.inode, stat.changed),
            stat,
        )
    }
}

impl Blobs {
    pub fn path(&self, blob: &Blob) -> PathBuf {
        self.0.join(&blob.id)
    }

    /// Gives `None` if the blob's bytes are not stored.
    pub fn size(&self, blob: &Blob) -> Option<u64> {
        Stat::at(&self.path(blob)).map(|stat| stat.size)
    }

    /// Stores `content`, and gives its id.
    pub(super) fn add(&self, content: impl Read, size: u64) -> io::Result<String> {
        fs::create_dir_all(&self.0)?;
        let mut file = NamedTempFile::new_in(&self.0)?;
        let id = identify(content, size, file.as_file_mut())?;
        if !self.0.join(&id).exists() {
            file.as_file().sync_data()?;
            file.persist(self.0.join(&id))?;
        }
        Ok(id)
    }

    /// Stores a version that flow has put together, with the mode of the version `like`.
    pub fn add_text(&self, text: &str, like: &Blob) -> Result<Blob> {
        Ok(Blob {
            id: self.add(text.as_bytes(), text.len() as u64)?,
            ..like.clone()
        })
    }

    /// Gives `None` for a version that is not stored, is large or is a link.
    pub fn text(&self, blob: &Blob) -> Option<String> {
        self.size(blob)
            .filter(|&size| size <= LARGE_FILE && blob.mode != FileMode::Link)?;
        String::from_utf8(fs::read(self.path(blob)).ok()?).ok()
    }

    /// Stores the file that is at `path` now, if there is one.
    pub fn take(&self, path: &Path) -> Result<Option<Blob>> {
        let Some(stat) = Stat::at(path).filter(|stat| stat.mode().is_some()) else {
            return Ok(None);
        };
        let id = match content(path, stat) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            content => content.and_then(|content| self.add(content, stat.size)),
        };
        let id = id.with_context(|| format!("cannot keep a copy of {}", path.display()))?;
        Ok(Blob::new(id, stat))
    }

    /// Whether `path` has that version's content. A folder counts as no file.
    pub(super) fn is_at(&self, version: Option<&Blob>, path: &Path) -> Result<bool> {
        let is_same = match (version, Stat::at(path)) {
            (None, found) => Ok(found.is_none_or(Stat::is_folder)),
            (Some(blob), Some(found)) => match (blob.mode, found.mode()) {
                (FileMode::Link, Some(FileMode::Link)) => path.read_link().and_then(|target| {
                    Ok(target.into_os_string().into_vec() == fs::read(self.path(blob))?)
                }),
                (FileMode::Link, _) | (_, Some(FileMode::Link) | None) => Ok(false),
                _ => have_same_bytes(path, &self.path(blob)),
            },
            (Some(_), None) => Ok(false),
        };
        match is_same {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            is_same => is_same.with_context(|| format!("cannot read {}", path.display())),
        }
    }

    /// Whether `path` is as `change` leaves it.
    pub(super) fn is_made(&self, change: &Change, path: &Path) -> Result<bool> {
        let has_mode = match (&change.before, &change.after) {
            (Some(before), Some(after)) if before.mode != after.mode => {
                Stat::at(path).and_then(Stat::mode) == Some(after.mode)
            }
            _ => true,
        };
        Ok(has_mode && self.is_at(change.after.as_ref(), path)?)
    }

    /// Makes a new file at `path` with the version that `change` leaves, to take the place of
    /// `old`.
    pub(super) fn write(
        &self,
        change: &Change,
        old: Option<Stat>,
        path: &Path,
    ) -> io::Result<Option<File>> {
        let Some(after) = &change.after else {
            return Ok(None);
        };
        if after.mode == FileMode::Link {
            return symlink(OsString::from_vec(fs::read(self.path(after))?), path).map(|()| None);
        }
        let usual = if after.mode == FileMode::Executable {
            0o777
        } else {
            0o666
        };
        let mut file = File::options()
            .write(true)
            .create_new(true)
            .mode(usual)
            .open(path)?;
        let old =
            old.filter(|old| matches!(old.mode(), Some(FileMode::File | FileMode::Executable)));
        if let Some(permissions) =
            permissions(change.before.as_ref(), after, old.map(Stat::permissions))
        {
            file.set_permissions(Permissions::from_mode(permissions))?;
        }
        io::copy(&mut File::open(self.path(after))?, &mut file)?;
        Ok(Some(file))
    }

    /// Applies changes in a folder that only flow works in. Any other needs a [`super::Landing`].
    pub fn apply(&self, dir: &Path, changes: &[Change]) -> Result<()> {
        for change in changes.iter().filter(|change| change.after.is_none()) {
            let path = dir.join(&change.path);
            if files::file_above(dir, &path).is_none() && !files::is_folder(&path) {
                disk::remove_all(&path)?;
                remove_empty_folders(dir, change);
            }
        }
        for change in changes {
            let size = change.after.as_ref().and_then(|blob| self.size(blob));
            if size.is_none() {
                continue;
            }
            let path = dir.join(&change.path);
            let old = Stat::at(&path);
            disk::remove_all(files::file_above(dir, &path).unwrap_or(&path))?;
            files::make_parent(&path)
                .and_then(|()| self.write(change, old, &path))
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }

    /// Whether the file is still as `change` left it.
    pub fn is_as_left(&self, dir: &Path, change: &Change) -> Result<bool> {
        Ok(!change.is_unkept() && self.is_made(change, &dir.join(&change.path))?)
    }
}

/// Picks the permissions of a new version. Any that the user has set meanwhile stay, except for an
/// executable bit that the change itself alters.
fn permissions(before: Option<&Blob>, after: &Blob, old: Option<u32>) -> Option<u32> {
    let Some(old) = old else {
        return after.permissions;
    };
    Some(match (before, after.permissions) {
        (Some(before), Some(permissions)) if before.permissions == Some(old) => permissions,
        (Some(before), _) if before.mode == after.mode => old,
        _ if after.mode == FileMode::Executable => old | ((old & 0o444) >> 2),
        _ => old & !0o111,
    })
}

/// Removes the folders that a deletion has left empty, as git does.
pub(super) fn remove_empty_folders(dir: &Path, deletion: &Change) {
    let stays = deletion
        .empty_folder
        .as_ref()
        .map(|folder| dir.join(folder));
    let path = dir.join(&deletion.path);
    let folders = path
        .ancestors()
        .skip(1)
        .take_while(|&folder| folder != dir && Some(folder) != stays.as_deref());
    for folder in folders {
        if fs::remove_dir(folder).is_err_and(|error| error.kind() != ErrorKind::NotFound) {
            break;
        }
    }
}
