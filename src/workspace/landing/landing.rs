//! Moves changes into a tree that the user may be editing: all of them or none.
//!
//! Each new version is first written to a staging folder, and then exchanged with the file in the
//! tree in one step. So the displaced file can be looked at afterwards, and put back if the user
//! has just saved it. All progress shows in the two folders, so a crash at any point can be
//! finished.

use super::exchange::{INCOMING_FILE, is_someone_elses_doing, replace};
use super::merge;
use crate::disk::{self, remove_all};
use crate::model::Change;
use crate::workspace::blobs::remove_empty_folders;
use crate::workspace::filesystem::{Stat, file_above};
use crate::workspace::{Blobs, CancelFlag};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};

pub struct Landing {
    pub blobs: Blobs,
    pub dir: PathBuf,
    /// The staging folder should be on the same file system as `dir`.
    pub staging: PathBuf,
    pub changes: Vec<Change>,
}

impl Landing {
    /// Writes the new versions to the staging folder. The tree is not touched.
    pub fn stage(&self, cancel: &CancelFlag) -> Result<()> {
        remove_all(&self.staging)?;
        disk::make_folder(&self.staging)?;
        self.changes
            .par_iter()
            .enumerate()
            .try_for_each(|(number, change)| {
                cancel.check()?;
                self.stage_one(change, &self.staged(number))
            })
    }

    /// Removes the staging folder. Call this only once the outcome is recorded, since only that
    /// folder tells a second `commit` which of the user's files have had the change in them.
    pub fn clear(&self) -> Result<()> {
        remove_all(&self.staging)
    }

    /// Moves the staged files into the tree. It also finishes a landing that a crash has cut short.
    pub fn commit(&self) -> Result<LandingReport> {
        disk::make_folder(&self.staging)?;
        for change in &self.changes {
            remove_all(&self.dir.join(&change.path).with_file_name(INCOMING_FILE))?;
        }
        let mut leftovers = Leftovers::default();
        let obstruction = match self.move_in(&mut leftovers) {
            Ok(edited) => edited.map(Obstruction::Edited),
            Err(error) => Some(Obstruction::Failed(error)),
        };
        if obstruction.is_some() {
            self.move_out(&mut leftovers)?;
        }
        Ok(LandingReport {
            obstruction,
            leftovers,
        })
    }

    fn staged(&self, number: usize) -> PathBuf {
        self.staging.join(number.to_string())
    }

    /// Makes the changes. It stops at a file that someone else has changed, and gives its path.
    fn move_in(&self, leftovers: &mut Leftovers) -> Result<Option<String>> {
        if let Some(edited) = self.put_back_all(leftovers)? {
            return Ok(Some(edited));
        }
        for (number, change) in deletions_first(&self.changes) {
            if !self.swap(change, &self.staged(number), leftovers)? {
                return Ok(Some(change.path.clone()));
            }
        }
        // A program that had a file open has gone on writing to the displaced one.
        self.put_back_all(leftovers)
    }

    /// Takes the changes out of the tree again, after `move_in` has failed.
    fn move_out(&self, leftovers: &mut Leftovers) -> Result<()> {
        self.put_back_all(leftovers)?;
        let reversed: Vec<Change> = self.changes.iter().map(Change::reversed).collect();
        for (number, change) in deletions_first(&reversed) {
            let staged = self.staged(number);
            let mark = staged.with_extension("swapped");
            let was_swapped = mark.exists() || self.blobs.is_made(change, &staged)?;
            if self.swap(change, &staged, leftovers)? || !was_swapped {
                continue;
            }
            // The merged version is about to replace the displaced one, which was the only sign.
            disk::write(&mark, "")?;
            let current = self.blobs.take(&self.dir.join(&change.path))?;
            let is_out = match merge::rebase(&self.blobs, change, current)? {
                Some(merged) => self.swap(&merged, &staged, leftovers)?,
                None => false,
            };
            if !is_out {
                leftovers.mixed.push(change.path.clone());
            }
        }
        Ok(())
    }

    fn stage_one(&self, change: &Change, staged: &Path) -> Result<()> {
        let path = self.dir.join(&change.path);
        let part = staged.with_extension("part");
        remove_all(&part)?;
        let write = || {
            if let Some(file) = self.blobs.write(change, Stat::at(&path), &part)? {
                file.sync_data()?;
            }
            if change.after.is_some() {
                fs::rename(&part, staged)
            } else {
                Ok(())
            }
        };
        write().with_context(|| format!("cannot write the new {}", path.display()))
    }

    /// Makes one change, unless it is made. It gives `false` if the file is in neither version.
    fn swap(&self, change: &Change, staged: &Path, leftovers: &mut Leftovers) -> Result<bool> {
        let path = self.dir.join(&change.path);
        if file_above(&self.dir, &path).is_some() {
            return Ok(change.after.is_none());
        }
        if !self.blobs.is_made(change, &path)? {
            if !self.blobs.is_at(change.before.as_ref(), &path)? {
                return Ok(false);
            }
            if !self.blobs.is_made(change, staged)? {
                self.stage_one(change, staged)?;
            }
            match replace(change, staged, &path) {
                Err(error) if is_someone_elses_doing(&error) => return Ok(false),
                replaced => replaced.with_context(|| format!("cannot write {}", path.display()))?,
            }
            if self.put_back(change, staged, leftovers)? {
                return Ok(false);
            }
        }
        if change.after.is_none() {
            remove_empty_folders(&self.dir, change);
        }
        Ok(true)
    }

    fn put_back_all(&self, leftovers: &mut Leftovers) -> Result<Option<String>> {
        let mut edited = None;
        for (number, change) in self.changes.iter().enumerate() {
            if self.put_back(change, &self.staged(number), leftovers)? {
                edited = Some(change.path.clone());
            }
        }
        Ok(edited)
    }

    /// A displaced file that is in neither version has been saved by the user. This returns such a
    /// file to the tree, and says whether there was one.
    fn put_back(&self, change: &Change, staged: &Path, leftovers: &mut Leftovers) -> Result<bool> {
        let is_users = || {
            let is_known = Stat::at(staged).is_none()
                || (change.before.is_some() && self.blobs.is_at(change.before.as_ref(), staged)?)
                || (change.after.is_some() && self.blobs.is_at(change.after.as_ref(), staged)?);
            anyhow::Ok(!is_known)
        };
        if !is_users()? {
            return Ok(false);
        }
        let path = self.dir.join(&change.path);
        if file_above(&self.dir, &path).is_none()
            && self.blobs.is_at(change.after.as_ref(), &path)?
        {
            // If this fails the file stays where it is, and is rescued below.
            _ = replace(&change.reversed(), staged, &path);
        }
        if is_users()? {
            if let Some(blob) = self.blobs.take(staged)? {
                let copy = self.blobs.path(&blob);
                leftovers.rescued.push((change.path.clone(), copy));
            }
            remove_all(staged)?;
        }
        Ok(true)
    }
}

/// Numbers the changes, and puts deletions first, since one may make room for a folder.
fn deletions_first(changes: &[Change]) -> impl Iterator<Item = (usize, &Change)> {
    let with = |is_deletion| {
        changes
            .iter()
            .enumerate()
            .filter(move |(_, change)| change.after.is_none() == is_deletion)
    };
    with(true).chain(with(false))
}

/// How a landing has ended.
pub struct LandingReport {
    /// This is set if nothing has landed.
    pub obstruction: Option<Obstruction>,
    pub leftovers: Leftovers,
}

/// Why nothing has landed.
#[derive(Debug)]
pub enum Obstruction {
    /// Someone changed this file after the changes were fitted to it.
    Edited(String),
    Failed(anyhow::Error),
}

impl std::fmt::Display for Obstruction {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Edited(path) => write!(f, "{path} has just been changed"),
            Self::Failed(error) => write!(f, "{error:#}"),
        }
    }
}

/// The files that a failed landing could not put back as they were.
#[derive(Debug, Default)]
pub struct Leftovers {
    /// The user has edited these files with the change in them, so the change stays.
    pub mixed: Vec<String>,
    /// The user saved these versions, which are not in the tree. Each has its path and its copy.
    pub rescued: Vec<(String, PathBuf)>,
}

impl Leftovers {
    pub fn warnings(self) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.mixed.is_empty() {
            let paths = crate::text::some_of(&self.mixed);
            warnings.push(format!(
                "you have edited {paths} with the run's change in it, so that change stays"
            ));
        }
        for (path, copy) in self.rescued {
            let copy = copy.display();
            warnings.push(format!(
                "a version of {path} that you saved while it was being replaced is in {copy}"
            ));
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_landing_whose_end_was_not_recorded_comes_out_of_a_file_that_the_user_has_saved() {
        let scratch = tempfile::tempdir().unwrap();
        let blobs = Blobs(scratch.path().join("blobs"));
        let file = scratch.path().join("text");
        let version = |text: &str| {
            fs::write(&file, text).unwrap();
            blobs.take(&file).unwrap()
        };
        let change = Change {
            path: "text".into(),
            after: version("1\n2\n3\n4\nagent\n"),
            before: version("1\n2\n3\n4\n"),
            empty_folder: None,
        };
        let landing = Landing {
            blobs,
            dir: scratch.path().into(),
            staging: scratch.path().join("staging"),
            changes: vec![change],
        };
        landing.stage(&CancelFlag::default()).unwrap();
        assert!(landing.commit().unwrap().obstruction.is_none());

        fs::write(&file, "user\n1\n2\n3\n4\nagent\n").unwrap();
        // The recovery may be cut short too.
        for _ in 0..2 {
            assert!(landing.commit().unwrap().obstruction.is_some());
            assert_eq!(fs::read_to_string(&file).unwrap(), "user\n1\n2\n3\n4\n");
        }
    }
}
