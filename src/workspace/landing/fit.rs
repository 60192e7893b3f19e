//! Fits changes to a tree in which someone else has been at work.

use super::merge;
use crate::model::Change;
use crate::workspace::filesystem::{Stat, file_above, files, is_folder, paths};
use crate::workspace::{Blobs, CancelFlag};
use anyhow::{Context, Result};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub struct Fit {
    /// The changes that are still to be made, each from the version that the tree has now.
    pub changes: Vec<Change>,
    /// The paths at which both sides have changed the same lines, or a file is in a folder's way.
    pub conflicts: Vec<String>,
}

impl Fit {
    pub fn of(blobs: &Blobs, dir: &Path, changes: &[Change], cancel: &CancelFlag) -> Result<Self> {
        let deletions = changes.iter().filter(|change| change.after.is_none());
        let deleted: HashSet<PathBuf> = deletions.map(|change| dir.join(&change.path)).collect();
        let mut fit = Self::default();
        for change in changes {
            cancel.check()?;
            let path = dir.join(&change.path);
            let is_new = change.before.is_none();
            let fitted = if let Some(file) = file_above(dir, &path) {
                if change.after.is_none() {
                    continue;
                }
                deleted.contains(file).then(|| change.clone())
            } else if change.after.is_some() && is_folder(&path) {
                let has_room = is_new && is_emptied(&path, &deleted)?;
                has_room.then(|| change.clone())
            } else if is_new && is_renamed(&path, &deleted) {
                Some(change.clone())
            } else if blobs.is_made(change, &path)? {
                continue;
            } else if is_new && Stat::at(&path).is_none() {
                Some(Change {
                    empty_folder: empty_folder_above(dir, &change.path),
                    ..change.clone()
                })
            } else if blobs.is_at(change.before.as_ref(), &path)? {
                Some(change.clone())
            } else {
                merge::rebase(blobs, change, blobs.take(&path)?)?
            };
            match fitted {
                Some(fitted) if fitted.before == fitted.after => {}
                Some(fitted) => fit.changes.push(fitted),
                None => fit.conflicts.push(change.path.clone()),
            }
        }
        Ok(fit)
    }
}

fn is_emptied(folder: &Path, deleted: &HashSet<PathBuf>) -> Result<bool> {
    for (name, stat) in
        files::entries(folder).with_context(|| format!("cannot read {}", folder.display()))?
    {
        let path = folder.join(name);
        if !(deleted.contains(&path) || (stat.is_folder() && is_emptied(&path, deleted)?)) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Where case makes no difference, a file's new name leads to the file under its old one.
fn is_renamed(path: &Path, deleted: &HashSet<PathBuf>) -> bool {
    let Some(found) = Stat::at(path) else {
        return false;
    };
    let name = paths::caseless(path.as_os_str());
    let mut alike = deleted
        .iter()
        .filter(|old| paths::caseless(old.as_os_str()) == name);
    alike.any(|old| Stat::at(old) == Some(found))
}

fn empty_folder_above(dir: &Path, path: &str) -> Option<String> {
    let mut folders = path.rmatch_indices('/').map(|(end, _)| &path[..end]);
    let nearest = folders.find(|folder| dir.join(folder).exists())?;
    dir.join(nearest)
        .read_dir()
        .ok()?
        .next()
        .is_none()
        .then(|| nearest.into())
}
