//! Fits changes to a tree in which someone else has been at work.

use super::blobs::LARGE;
use super::files::{self, file_above, is_folder};
use super::stat::Stat;
use super::{Blobs, CancelFlag};
use crate::git::Git;
use crate::model::{Blob, Change, FileMode};
use anyhow::{Context, Result};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

#[derive(Debug, Default)]
pub struct Fit {
    /// What is still to be changed, from the versions that the tree has now.
    pub changes: Vec<Change>,
    /// The paths at which both sides have changed the same lines, or a file is in a folder's way.
    pub conflicts: Vec<String>,
}

impl Blobs {
    pub fn fit(&self, dir: &Path, changes: &[Change], cancel: &CancelFlag) -> Result<Fit> {
        let deletions = changes.iter().filter(|change| change.after.is_none());
        let deleted: HashSet<PathBuf> = deletions.map(|change| dir.join(&change.path)).collect();
        let mut fit = Fit::default();
        for change in changes {
            cancel.check()?;
            let path = dir.join(&change.path);
            let fitted = match file_above(dir, &path) {
                Some(_) if change.after.is_none() => continue,
                Some(file) => deleted.contains(file).then(|| change.clone()),
                None if change.after.is_some() && is_folder(&path) => (change.before.is_none()
                    && is_emptied(&path, &deleted)?)
                .then(|| change.clone()),
                None if change.before.is_none() && is_renamed(&path, &deleted) => {
                    Some(change.clone())
                }
                None if self.is_made(change, &path)? => continue,
                None if change.before.is_none() && Stat::at(&path).is_none() => Some(Change {
                    empty_folder: empty_folder_above(dir, &change.path),
                    ..change.clone()
                }),
                None if self.is_at(change.before.as_ref(), &path)? => Some(change.clone()),
                None => self.rebase(change, self.take(&path)?)?,
            };
            match fitted {
                Some(fitted) if fitted.before == fitted.after => {}
                Some(fitted) => fit.changes.push(fitted),
                None => fit.conflicts.push(change.path.clone()),
            }
        }
        Ok(fit)
    }

    /// Makes `change` to a file that is now at `current`. `None` if both touched the same lines.
    pub(super) fn rebase(&self, change: &Change, current: Option<Blob>) -> Result<Option<Change>> {
        let is =
            |version: &Option<Blob>| self.have_same_content(current.as_ref(), version.as_ref());
        let is_text = |blob: &Blob| {
            blob.mode != FileMode::Link && self.size(blob).is_some_and(|size| size <= LARGE)
        };
        let after = match (&current, &change.before, &change.after) {
            _ if is(&change.before)? => change.after.clone(),
            _ if is(&change.after)? => current.clone(),
            (Some(ours), Some(base), Some(theirs))
                if [ours, base, theirs].into_iter().all(is_text) =>
            {
                let Some(id) = self.merge(ours, base, theirs)? else {
                    return Ok(None);
                };
                Some(Blob {
                    id,
                    ..if base.mode == theirs.mode {
                        ours.clone()
                    } else {
                        theirs.clone()
                    }
                })
            }
            _ => return Ok(None),
        };
        Ok(Some(change.between(current, after)))
    }

    /// Gives the id of the merged text. git refuses a binary file as it does a conflict.
    fn merge(&self, ours: &Blob, base: &Blob, theirs: &Blob) -> Result<Option<String>> {
        let mut command = Git::at(&self.0).feeding(
            &["merge-file", "--stdout", &ours.id, &base.id, &theirs.id],
            &[],
        )?;
        let merged = command.output().context("cannot run git to merge a file")?;
        Ok(merged
            .status
            .success()
            .then(|| self.add(&merged.stdout[..], merged.stdout.len() as u64))
            .transpose()?)
    }

    /// By their bytes, since a journal of a SHA-256 repo has other ids for the same content.
    fn have_same_content(&self, ours: Option<&Blob>, theirs: Option<&Blob>) -> Result<bool> {
        let (Some(ours), Some(theirs)) = (ours, theirs) else {
            return Ok(ours == theirs);
        };
        let are_alike = (ours.mode == FileMode::Link) == (theirs.mode == FileMode::Link);
        let are_here = self.size(ours).is_some() && self.size(theirs).is_some();
        Ok(are_alike
            && (ours.id == theirs.id
                || (are_here && files::have_same_bytes(&self.path(ours), &self.path(theirs))?)))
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
    let mut alike = deleted
        .iter()
        .filter(|old| old.as_os_str().eq_ignore_ascii_case(path));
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
