use super::fit::Fit;
use super::merge;
use crate::model::{Blob, Change};
use crate::workspace::{Blobs, CancelFlag};
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::Path;

/// A plan to take a run's changes out of a tree, and leave all other edits in.
#[derive(Debug, Default)]
pub struct Reversal {
    pub changes: Vec<Change>,
    /// The paths at which other edits are in the way.
    pub conflicts: Vec<String>,
    /// The paths whose old version flow has not got.
    pub lost: Vec<String>,
}

impl Reversal {
    /// `made` lists the run's changes, the oldest first.
    pub fn of<'a>(
        blobs: &Blobs,
        dir: &Path,
        made: impl Iterator<Item = &'a Change>,
    ) -> Result<Self> {
        let mut histories: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
        for change in made {
            histories.entry(&change.path).or_default().push(change);
        }
        let is_lost = |blob: &Blob| blobs.size(blob).is_none();
        let mut reversal = Self::default();
        for (path, history) in histories {
            let last = history.last().and_then(|change| change.after.as_ref());
            let file = dir.join(path);
            let current = if blobs.is_at(last, &file)? {
                last.cloned()
            } else {
                blobs.take(&file)?
            };
            match unwind(blobs, &history, current.clone())? {
                Some(undone) if undone.after == current => {}
                Some(undone) if undone.after.as_ref().is_some_and(is_lost) => {
                    reversal.lost.push(path.into())
                }
                Some(undone) => reversal.changes.push(Change {
                    before: current,
                    ..undone
                }),
                None => reversal.conflicts.push(path.into()),
            }
        }
        let fit = Fit::of(blobs, dir, &reversal.changes, &CancelFlag::default())?;
        reversal.conflicts.extend(fit.conflicts);
        Ok(reversal)
    }
}

/// Takes a file's changes out of its `current` version, newest first. A conflict gives `None`.
fn unwind(blobs: &Blobs, history: &[&Change], current: Option<Blob>) -> Result<Option<Change>> {
    let mut undone = Change {
        after: current,
        ..Change::default()
    };
    for change in history.iter().rev() {
        let Some(earlier) = merge::rebase(blobs, &change.reversed(), undone.after)? else {
            return Ok(None);
        };
        undone = earlier;
    }
    Ok(Some(undone))
}
