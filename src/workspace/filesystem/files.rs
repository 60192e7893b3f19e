//! Small operations on files and folders.

use super::stat::Stat;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Lets flow write in a folder of its own that a step has made read-only.
pub fn unlock(folder: &Path, stat: Stat) -> io::Result<()> {
    match stat.permissions() & 0o700 {
        0o700 => Ok(()),
        _ => fs::set_permissions(folder, Permissions::from_mode(stat.permissions() | 0o700)),
    }
}

/// Lists a folder, and leaves out any entry that vanishes meanwhile.
pub fn entries(folder: &Path) -> io::Result<Vec<(OsString, Stat)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.metadata() {
            Ok(file) => entries.push((entry.file_name(), file.into())),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(entries)
}

/// Lists the names in a folder. A folder that cannot be read counts as empty.
pub fn names(folder: &Path) -> impl Iterator<Item = OsString> + use<> {
    entries(folder).into_iter().flatten().map(|(name, _)| name)
}

pub fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

pub fn is_folder(path: &Path) -> bool {
    Stat::at(path).is_some_and(Stat::is_folder)
}

/// Finds a file or a link that stands where `path` needs a folder.
pub fn file_above<'a>(dir: &Path, path: &'a Path) -> Option<&'a Path> {
    let folders = path.ancestors().skip(1).take_while(|&folder| folder != dir);
    folders
        .filter(|folder| Stat::at(folder).is_some_and(|found| !found.is_folder()))
        .last()
}

/// Removes a folder that holds only empty folders. It fails if there is any file below.
pub fn remove_empty(folder: &Path) -> io::Result<()> {
    for (name, stat) in entries(folder)? {
        if stat.is_folder() {
            remove_empty(&folder.join(name))?;
        }
    }
    fs::remove_dir(folder)
}

pub fn have_same_bytes(ours: &Path, theirs: &Path) -> io::Result<bool> {
    let ours = File::open(ours)?;
    let mut theirs = File::open(theirs)?;
    if ours.metadata()?.len() != theirs.metadata()?.len() {
        return Ok(false);
    }
    let mut ours = BufReader::with_capacity(64 << 10, ours);
    let mut other = Vec::new();
    loop {
        let chunk = ours.fill_buf()?;
        other.clear();
        theirs
            .by_ref()
            .take(chunk.len().max(1) as u64)
            .read_to_end(&mut other)?;
        if chunk.is_empty() || chunk != other {
            return Ok(chunk == other);
        }
        ours.consume(other.len());
    }
}

/// Adds up the sizes of the files at and below `path`, as far as they can be listed.
pub fn size_of(path: &Path) -> u64 {
    match Stat::at(path) {
        Some(found) if found.is_folder() => names(path).map(|name| size_of(&path.join(name))).sum(),
        found => found.map_or(0, |found| found.size),
    }
}
