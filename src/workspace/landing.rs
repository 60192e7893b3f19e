//! Moves changes into a tree. Doing it twice does no harm, so a crash halfway can be finished.

use super::{Blob, Blobs, Change, Mode};
use anyhow::{Context, Result};
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, OpenOptions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

/// Each file is written under this name beside its place, and then renamed.
const ARRIVING: &str = ".flow-landing";

impl Blobs {
    /// The paths at which `dir` holds something that `changes` would destroy.
    pub fn collisions(&self, dir: &Path, changes: &[Change]) -> Result<Vec<String>> {
        let deleted: HashSet<PathBuf> =
            changes.iter().filter(|change| change.after.is_none()).map(|change| dir.join(&change.path)).collect();
        let mut collisions = Vec::new();
        for change in changes {
            let path = dir.join(&change.path);
            let is_clear = match file_above(dir, &path) {
                Some(file) => change.after.is_none() || deleted.contains(file),
                None if change.after.is_some() && is_folder(&path) => {
                    change.before.is_none() && empties(&path, &deleted)?
                }
                None => self.is_at(change.before.as_ref(), &path)? || self.is_at(change.after.as_ref(), &path)?,
            };
            if !is_clear {
                collisions.push(change.path.clone());
            }
        }
        Ok(collisions)
    }

    pub fn apply(&self, dir: &Path, changes: &[Change]) -> Result<()> {
        for change in changes.iter().filter(|change| change.after.is_none()) {
            let path = dir.join(&change.path);
            if file_above(dir, &path).is_some() {
                continue;
            }
            if !self.is_at(None, &path)? {
                fs::remove_file(&path).with_context(|| format!("cannot delete {}", path.display()))?;
            }
            // As git does, take away the folders that this leaves empty.
            _ = path.ancestors().skip(1).take_while(|&folder| folder != dir).try_for_each(fs::remove_dir);
        }
        for change in changes {
            let path = dir.join(&change.path);
            if let Some(after) = &change.after {
                self.write(&path, change.before.as_ref(), after)
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
        }
        Ok(())
    }

    fn write(&self, path: &Path, before: Option<&Blob>, after: &Blob) -> Result<()> {
        let arriving = path.with_file_name(ARRIVING);
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        _ = fs::remove_file(&arriving);
        if after.mode == Mode::Link {
            symlink(OsString::from_vec(fs::read(self.path(after))?), &arriving)?;
        } else {
            let is_executable = after.mode == Mode::Executable;
            let mut file = OpenOptions::new()
                .write(true)
                .create_new(true)
                .mode(if is_executable { 0o777 } else { 0o666 })
                .open(&arriving)?;
            // git knows one bit of a file's permissions. The others stay as the user has them.
            if let Some(old) =
                path.symlink_metadata().ok().filter(fs::Metadata::is_file).map(|old| old.permissions().mode())
            {
                let mode = match is_executable {
                    _ if before.is_some_and(|before| before.mode == after.mode) => old,
                    true => old | ((old & 0o444) >> 2),
                    false => old & !0o111,
                };
                file.set_permissions(fs::Permissions::from_mode(mode))?;
            }
            std::io::copy(&mut File::open(self.path(after))?, &mut file)?;
            file.sync_data()?;
        }
        if is_folder(path) {
            remove_empty(path)?;
        }
        Ok(fs::rename(arriving, path)?)
    }
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// A file or a link that stands where `path` needs a folder.
fn file_above<'a>(dir: &Path, path: &'a Path) -> Option<&'a Path> {
    let folders = path.ancestors().skip(1).take_while(|&folder| folder != dir);
    folders.filter(|folder| folder.symlink_metadata().is_ok_and(|found| !found.is_dir())).last()
}

fn empties(folder: &Path, deleted: &HashSet<PathBuf>) -> Result<bool> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if !(deleted.contains(&path) || (is_folder(&path) && empties(&path, deleted)?)) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn remove_empty(folder: &Path) -> std::io::Result<()> {
    fs::read_dir(folder)?.try_for_each(|entry| remove_empty(&entry?.path()))?;
    fs::remove_dir(folder)
}
