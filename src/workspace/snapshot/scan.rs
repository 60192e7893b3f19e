//! Looks at the files of a tree that git has listed.

use crate::workspace::filesystem::{OpenFolder, PathSet, Stat, files, paths};
use foldhash::HashSet;
use rayon::prelude::*;
use std::ffi::OsString;
use std::path::Path;

/// Gives the `known` files that are not `listed`, because they are gone or a rule ignores them.
pub fn unlisted<'a>(
    listed: &[OsString],
    known: impl Iterator<Item = &'a OsString>,
) -> HashSet<&'a OsString> {
    let listed: HashSet<&OsString> = listed.iter().collect();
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

/// Gives the ignored paths without the tracked `files`. An ignored folder that holds a tracked file
/// is replaced by its other entries.
pub fn ignored_only(dir: &Path, mut pending: Vec<OsString>, files: &PathSet) -> Vec<OsString> {
    let mut ignored = Vec::new();
    while let Some(path) = pending.pop() {
        if files.has_any_below(&path) && files::is_folder(&dir.join(&path)) {
            let inner = files::names(&dir.join(&path)).filter(|name| name != ".git");
            pending.extend(inner.map(|name| paths::join(&path, &name)));
        } else if !files.contains(&path) {
            ignored.push(path);
        }
    }
    ignored
}
