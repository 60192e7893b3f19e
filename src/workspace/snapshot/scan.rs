//! Looks at the files of a tree that git has listed.

use super::snapshot::{FileEntry, Files};
use crate::workspace::filesystem::{OpenFolder, Stat, files, paths};
use foldhash::HashSet;
use rayon::prelude::*;
use std::cell::LazyCell;
use std::ffi::{OsStr, OsString};
use std::path::Path;

/// Gives the `known` files that are not `listed`, because they are gone or a rule ignores them.
pub fn unlisted<'a>(
    listed: &[OsString],
    known: impl Iterator<Item = &'a OsString>,
) -> HashSet<&'a OsString> {
    let listed: LazyCell<HashSet<&OsString>, _> = LazyCell::new(|| listed.iter().collect());
    known.filter(|path| !listed.contains(path)).collect()
}

/// Gives the `unlisted` paths that are safe to look at. It leaves out any that could now lead to
/// another file, through a link or a name in another case.
pub fn still_reached(
    dir: &Path,
    listed: &[OsString],
    unlisted: &HashSet<&OsString>,
) -> Vec<OsString> {
    if unlisted.is_empty() {
        return Vec::new();
    }
    // Where case makes no difference, a renamed file can still be reached by its old name.
    let renamed: HashSet<String> = listed.iter().map(|path| paths::caseless(path)).collect();
    let is_reached = |path: &&OsString| {
        files::file_above(dir, &dir.join(path)).is_none()
            && !renamed.contains(&paths::caseless(path))
    };
    let unlisted = unlisted.iter().copied();
    unlisted.filter(is_reached).cloned().collect()
}

/// Gives the stats of those `paths` that exist, and are files or links.
pub fn stat_all(folder: &OpenFolder, paths: Vec<OsString>) -> Vec<(OsString, Stat)> {
    let stat = |path: OsString| {
        let stat = folder.stat(&path).filter(|stat| stat.mode().is_some())?;
        Some((path, stat))
    };
    let paths = paths.into_par_iter().with_min_len(256);
    paths.filter_map(stat).collect()
}

/// In this order, looking at each of 100,000 files takes a fifth less time than in a random one.
pub fn in_inode_order(files: &Files) -> Vec<(&OsString, &FileEntry)> {
    let mut files: Vec<_> = files.iter().collect();
    files.sort_by_cached_key(|(_, entry)| entry.stat.inode);
    files
}

/// Gives those of the `files` that have another stat by now, or are gone.
pub fn with_other_stats<'a>(folder: &OpenFolder, files: &'a Files) -> HashSet<&'a OsString> {
    let other = in_inode_order(files)
        .into_par_iter()
        .with_min_len(256)
        .filter_map(|(path, entry)| (folder.stat(path) != Some(entry.stat)).then_some(path));
    other.collect()
}

/// Gives the ignored paths without the tracked `files`. An ignored folder that holds a tracked file
/// is replaced by its other entries.
pub fn ignored_only(dir: &Path, mut pending: Vec<OsString>, files: &Files) -> Vec<OsString> {
    let folders: LazyCell<HashSet<&OsStr>, _> = LazyCell::new(|| {
        let above = files.keys().flat_map(|path| paths::folders_above(path));
        above.collect()
    });
    let mut ignored = Vec::new();
    while let Some(path) = pending.pop() {
        if files::is_folder(&dir.join(&path)) && folders.contains(path.as_os_str()) {
            let inner = files::names(&dir.join(&path)).filter(|name| name != ".git");
            pending.extend(inner.map(|name| paths::join(&path, &name)));
        } else if !files.contains_key(&path) {
            ignored.push(path);
        }
    }
    ignored
}
