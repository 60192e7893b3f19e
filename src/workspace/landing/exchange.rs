//! Exchanges a file in a tree with its staged version, in one step where that can be done.

use crate::model::Change;
use crate::workspace::filesystem::{Stat, files, is_folder};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use std::path::Path;
use std::{fs, io};

/// A new version waits beside its file under this name, if it cannot be renamed into place.
pub const INCOMING_FILE: &str = ".flow-landing";

/// Exchanges the files at `staged` and `path`. One of the two may be missing.
pub fn replace(change: &Change, staged: &Path, path: &Path) -> io::Result<()> {
    let renamed = match (&change.before, &change.after) {
        (_, None) => renameat_with(CWD, path, CWD, staged, RenameFlags::empty()),
        (Some(_), Some(_)) => renameat_with(CWD, staged, CWD, path, RenameFlags::EXCHANGE),
        (None, Some(_)) => {
            files::make_parent(path)?;
            if is_folder(path) {
                files::remove_empty(path)?;
            }
            renameat_with(CWD, staged, CWD, path, RenameFlags::NOREPLACE)
        }
    };
    match renamed {
        Err(Errno::XDEV | Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => {
            replace_by_copy(change, staged, path)
        }
        renamed => Ok(renamed?),
    }
}

/// Stands in for [`replace`] on a file system that cannot exchange files. The old file is copied
/// just before it is replaced.
fn replace_by_copy(change: &Change, staged: &Path, path: &Path) -> io::Result<()> {
    let copy = |from: &Path, to: &Path| {
        if Stat::at(to).is_some() {
            fs::remove_file(to)?;
        }
        match from.is_symlink() {
            true => std::os::unix::fs::symlink(from.read_link()?, to),
            false => fs::copy(from, to).and_then(|_| fs::File::open(to)?.sync_data()),
        }
    };
    let arriving = path.with_file_name(INCOMING_FILE);
    let old = staged.with_extension("part");
    if change.after.is_some() {
        copy(staged, &arriving)?;
    }
    if change.before.is_some() {
        copy(path, &old)?;
    }
    if change.after.is_some() {
        fs::rename(&arriving, path)?;
    } else {
        fs::remove_file(path)?;
    }
    if change.before.is_some() {
        fs::rename(old, staged)
    } else {
        fs::remove_file(staged)
    }
}

pub fn is_someone_elses_doing(error: &io::Error) -> bool {
    use io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, NotADirectory, NotFound};
    matches!(
        error.kind(),
        AlreadyExists | DirectoryNotEmpty | NotADirectory | NotFound
    )
}
