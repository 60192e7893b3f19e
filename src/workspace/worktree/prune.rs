//! Removes what earlier steps have left in a worktree.

use super::caches::Caches;
use crate::disk::remove_all;
use crate::git;
use crate::workspace::Snapshot;
use crate::workspace::checkout::Checkout;
use crate::workspace::filesystem::{PathSet, Stat, files, paths};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

struct Pruner<'a> {
    dir: &'a Path,
    source: &'a Snapshot,
    /// The folders that hold the source's files.
    folders: PathSet,
    kept: &'a PathSet,
    caches: Caches<'a>,
}

/// Removes all but the files of `source`, the `kept` paths and the caches. Gives the caches.
pub(super) fn all_but(
    dir: &Path,
    source: &Snapshot,
    kept: &PathSet,
    caches: &[String],
) -> Result<Vec<OsString>> {
    fs::create_dir_all(dir)
        .with_context(|| format!("cannot make the worktree {}", dir.display()))?;
    Pruner {
        dir,
        source,
        folders: source.folders().into_iter().collect(),
        kept,
        caches: Caches::new(caches),
    }
    .folder(OsStr::new(""))
}

impl Pruner<'_> {
    fn folder(&self, folder: &OsStr) -> Result<Vec<OsString>> {
        let dir = self.dir.join(folder);
        let list = || -> std::io::Result<Vec<(OsString, bool)>> {
            files::unlock(&dir, Stat::from(dir.symlink_metadata()?))?;
            let entry = |entry: fs::DirEntry| {
                Ok((
                    paths::join(folder, &entry.file_name()),
                    entry.file_type()?.is_dir(),
                ))
            };
            fs::read_dir(&dir)?.map(|found| entry(found?)).collect()
        };
        let mut entries = list().with_context(|| format!("cannot read {}", dir.display()))?;
        entries
            .retain(|(path, _)| !self.source.files.contains_key(path) && !self.kept.contains(path));
        let caches = entries
            .into_par_iter()
            .map(|(path, is_folder)| self.entry(path, is_folder));
        Ok(caches.collect::<Result<Vec<_>>>()?.concat())
    }

    fn entry(&self, path: OsString, is_folder: bool) -> Result<Vec<OsString>> {
        let holds_source = self.folders.contains(&path) || self.folders.has_any_below(&path);
        if is_folder && (holds_source || self.kept.has_any_below(&path)) {
            return self.folder(&path);
        }
        if is_folder && self.caches.include(&path) {
            return Ok(vec![path]);
        }
        let caches = if is_folder && self.caches.may_lie_below(&path) {
            self.folder(&path)?
        } else {
            Vec::new()
        };
        if caches.is_empty() {
            remove_all(&self.dir.join(path))?;
        }
        Ok(caches)
    }
}

/// Removes the `caches` that git does not ignore, since those hold an earlier step's work.
pub(super) fn unless_ignored(checkout: &Checkout, dir: &Path, caches: Vec<OsString>) -> Result<()> {
    if caches.is_empty() {
        return Ok(());
    }
    // Some tools put the rule inside the folder, so git is asked about a file in it.
    let file_in = |cache: &OsString| [b"./", cache.as_bytes(), b"/file"].concat();
    let input = git::joined(caches.iter().map(file_in));
    let output = checkout
        .rules(dir)
        .feeding(&["check-ignore", "--no-index", "--stdin", "-z"], &input)?
        .output()?;
    ensure!(
        matches!(output.status.code(), Some(0 | 1)),
        "git check-ignore failed in {}",
        dir.display()
    );
    let is_ignored =
        |cache: &OsString| git::fields(&output.stdout).any(|file| file == file_in(cache));
    for cache in &caches {
        if !is_ignored(cache) {
            remove_all(&dir.join(cache))?;
        }
    }
    Ok(())
}
