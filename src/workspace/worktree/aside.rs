//! Sets aside the ignored files that a step has made in a worktree. They will not land, so the
//! step's criteria must not see them.

use super::Provisions;
use super::caches::is_litter;
use super::dependencies::is_dependency;
use crate::disk::{self, remove_all};
use crate::workspace::filesystem::{PathSet, Stat, files, paths};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// A folder of the run's, in which the files have the paths that they had in the worktree.
pub struct Aside(pub PathBuf);

impl Aside {
    /// At most this many bytes are kept once the step's work has been accepted.
    pub const LIMIT: u64 = 64 << 20;

    /// Moves those `ignored` paths that the step has made out of the worktree, and lists them.
    pub fn take(
        &self,
        dir: &Path,
        ignored: &[OsString],
        provisions: &Provisions,
    ) -> Result<Vec<String>> {
        let mut pending = provisions.unknown_among(ignored);
        let caches = provisions.caches();
        let given = provisions.paths().into_iter().collect::<PathSet>();
        let mut taken = Vec::new();
        while let Some(path) = pending.pop() {
            let from = dir.join(&path);
            if is_dependency(dir, &path) || caches.include(&path) || given.contains(&path) {
                continue;
            }
            if files::is_folder(&from)
                && (given.has_any_below(&path) || caches.may_lie_below(&path))
            {
                let inner = files::entries(&from)
                    .with_context(|| format!("cannot read {}", from.display()))?;
                pending.extend(inner.into_iter().map(|(name, _)| paths::join(&path, &name)));
            } else if holds_only_litter(&from) {
                remove_all(&from)?;
            } else {
                self.take_path(dir, path.as_ref())?;
                taken.push(path.to_string_lossy().into_owned());
            }
        }
        taken.sort();
        Ok(taken)
    }

    /// Moves one file or folder out of the tree at `dir`.
    pub fn take_path(&self, dir: &Path, path: &Path) -> Result<()> {
        let (from, to) = (dir.join(path), self.0.join(path));
        remove_all(&to)?;
        move_all(&from, &to).with_context(|| format!("cannot set {} aside", from.display()))
    }

    /// Moves the files back for the step's next attempt. A file that the worktree has by now stays.
    pub fn bring_back(&self, dir: &Path) -> Result<()> {
        if self.0.exists() {
            move_all(&self.0, dir)
                .with_context(|| format!("cannot bring back the files in {}", self.0.display()))?;
        }
        remove_all(&self.0)
    }

    /// Moves the files back into the user's own tree. If a path has been taken meanwhile, both files are
    /// kept: the one from here moves to `displaced`, and this gives true.
    pub fn restore(&self, dir: &Path, displaced: &Path) -> Result<bool> {
        let restore = || {
            move_all(&self.0, dir)?;
            if !self.0.exists() || files::remove_empty(&self.0).is_ok() {
                return Ok(false);
            }
            move_all(&self.0, displaced).map(|()| true)
        };
        match self.0.exists() {
            true => restore()
                .with_context(|| format!("cannot bring back the files in {}", self.0.display())),
            false => Ok(false),
        }
    }

    /// Puts a copy of one file or folder back, and says whether there was one to put back.
    pub fn lend(&self, dir: &Path, path: &str) -> Result<bool> {
        let is_here = Stat::at(&self.0.join(path)).is_some() && Stat::at(&dir.join(path)).is_none();
        if is_here {
            copy_all(&self.0.join(path), &dir.join(path))
                .with_context(|| format!("cannot bring back {path}"))?;
        }
        Ok(is_here)
    }

    /// Removes the largest of `paths` until the others are within the limit. Gives those that went.
    pub fn trim(&self, paths: &[String]) -> Result<Vec<String>> {
        let dropped = divide_by_size(&self.0, paths, Self::LIMIT).1;
        for path in &dropped {
            remove_all(&self.0.join(path))?;
        }
        Ok(dropped)
    }
}

fn holds_only_litter(path: &Path) -> bool {
    let is_all_litter = |inner: Vec<(OsString, Stat)>| {
        inner
            .iter()
            .all(|(name, _)| holds_only_litter(&path.join(name)))
    };
    path.file_name().is_some_and(is_litter)
        || match Stat::at(path) {
            Some(found) if found.is_folder() => files::entries(path).is_ok_and(is_all_litter),
            found => found.and_then(Stat::mode).is_none(),
        }
}

/// Folders are merged, and no file is replaced.
fn move_all(from: &Path, to: &Path) -> io::Result<()> {
    match Stat::at(to) {
        Some(found) if found.is_folder() && files::is_folder(from) => files::entries(from)?
            .iter()
            .try_for_each(|(name, _)| move_all(&from.join(name), &to.join(name))),
        Some(_) => Ok(()),
        None => match files::make_parent(to).and_then(|()| fs::rename(from, to)) {
            // A read-only folder cannot be renamed.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::CrossesDevices | ErrorKind::PermissionDenied
                ) =>
            {
                copy_all(from, to).and_then(|()| disk::remove(from))
            }
            moved => moved,
        },
    }
}

fn copy_all(from: &Path, to: &Path) -> io::Result<()> {
    files::make_parent(to)?;
    match Stat::at(from) {
        Some(found) if found.is_folder() => {
            fs::create_dir(to)?;
            files::entries(from)?
                .iter()
                .try_for_each(|(name, _)| copy_all(&from.join(name), &to.join(name)))
        }
        Some(found) if found.is_link() => std::os::unix::fs::symlink(from.read_link()?, to),
        found if found.and_then(Stat::mode).is_some() => fs::copy(from, to).map(drop),
        _ => Ok(()),
    }
}

/// Copies as many of the `paths` from one tree to another as fit in `limit` bytes, the smallest
/// first. Gives those that it has copied.
pub fn copy_smallest(from: &Path, to: &Path, paths: &[String], limit: u64) -> Vec<String> {
    let mut fitting = divide_by_size(from, paths, limit).0;
    fitting.retain(|path| {
        Stat::at(&from.join(path)).is_some() && copy_all(&from.join(path), &to.join(path)).is_ok()
    });
    fitting
}

/// Divides the `paths` in `dir` into the smallest, which fit in `limit` bytes, and the others.
fn divide_by_size(dir: &Path, paths: &[String], limit: u64) -> (Vec<String>, Vec<String>) {
    let sized = |path: &String| (files::size_of(&dir.join(path)), path.clone());
    let mut sizes: Vec<(u64, String)> = paths.iter().map(sized).collect();
    sizes.sort();
    let (mut fitting, mut others, mut total) = (Vec::new(), Vec::new(), 0);
    for (size, path) in sizes {
        total += size;
        if total <= limit {
            fitting.push(path);
        } else {
            others.push(path);
        }
    }
    (fitting, others)
}
