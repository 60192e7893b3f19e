//! Looks at the files of a tree that git has listed.

use super::path_set::PathSet;
use super::stat::Stat;
use super::{files, paths};
use rayon::prelude::*;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::Path;

/// The files that are there, of those `listed` and of the `known` ones, which a rule may
/// ignore.
pub(super) fn stat_all<'a>(
    dir: &Path,
    listed: Vec<OsString>,
    known: impl Iterator<Item = &'a OsString>,
) -> Vec<(OsString, Stat)> {
    let is_listed: HashSet<&OsString> = listed.iter().collect();
    let unlisted: HashSet<&OsString> = known.filter(|path| !is_listed.contains(path)).collect();
    // Where case makes no difference, a renamed file can still be reached by its old name.
    let renamed: HashSet<OsString> = match unlisted.is_empty() {
        true => HashSet::new(),
        false => listed
            .iter()
            .map(|path| path.to_ascii_lowercase())
            .collect(),
    };
    let is_reached = |path: &&OsString| {
        files::file_above(dir, &dir.join(path)).is_none()
            && !renamed.contains(&path.to_ascii_lowercase())
    };
    let unlisted: Vec<OsString> = unlisted.into_iter().filter(is_reached).cloned().collect();
    let stat = |path: OsString| {
        let stat = Stat::at(&dir.join(&path)).filter(|stat| stat.mode().is_some())?;
        Some((path, stat))
    };
    listed
        .into_par_iter()
        .chain(unlisted)
        .with_min_len(256)
        .filter_map(stat)
        .collect()
}

/// An ignored folder may hold tracked `files`. It then stands for the others in it.
pub(super) fn ignored_only(
    dir: &Path,
    mut pending: Vec<OsString>,
    files: &PathSet,
) -> Vec<OsString> {
    let mut ignored = Vec::new();
    while let Some(path) = pending.pop() {
        if files.has_any_below(&path) && files::is_folder(&dir.join(&path)) {
            let inner = files::entries(&dir.join(&path)).into_iter().flatten();
            pending.extend(
                inner
                    .filter(|(name, _)| name != ".git")
                    .map(|(name, _)| paths::join(&path, &name)),
            );
        } else if !files.contains(&path) {
            ignored.push(path);
        }
    }
    ignored
}
