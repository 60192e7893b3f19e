use super::{Blobs, CancelFlag};
use crate::model::Change;
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::Path;

/// How to take a run's changes out of a tree, and leave all other edits in.
#[derive(Debug, Default)]
pub struct Reversal {
    pub changes: Vec<Change>,
    /// The paths at which other edits are in the way.
    pub conflicts: Vec<String>,
    /// The paths whose old version flow has not got.
    pub lost: Vec<String>,
}

impl Blobs {
    /// Whether nobody has changed the file since.
    pub fn is_as_left(&self, dir: &Path, change: &Change) -> Result<bool> {
        Ok(!change.is_unkept() && self.is_made(change, &dir.join(&change.path))?)
    }

    /// `made` is oldest first.
    pub fn reversal<'a>(
        &self,
        dir: &Path,
        made: impl Iterator<Item = &'a Change>,
    ) -> Result<Reversal> {
        let mut histories: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
        made.for_each(|change| histories.entry(&change.path).or_default().push(change));
        let mut reversal = Reversal::default();
        for (path, history) in histories {
            let last = history.last().and_then(|change| change.after.as_ref());
            let file = dir.join(path);
            let current = if self.is_at(last, &file)? {
                last.cloned()
            } else {
                self.take(&file)?
            };
            let mut undone = Some(Change {
                after: current.clone(),
                ..Change::default()
            });
            for change in history.iter().rev() {
                let Some(so_far) = undone else { break };
                undone = self.rebase(&change.reversed(), so_far.after)?;
            }
            match undone {
                Some(undone) if undone.after == current => {}
                Some(undone)
                    if undone
                        .after
                        .as_ref()
                        .is_some_and(|blob| self.size(blob).is_none()) =>
                {
                    reversal.lost.push(path.into());
                }
                Some(undone) => reversal.changes.push(Change {
                    before: current,
                    ..undone
                }),
                None => reversal.conflicts.push(path.into()),
            }
        }
        reversal.conflicts.extend(
            self.fit(dir, &reversal.changes, &CancelFlag::default())?
                .conflicts,
        );
        Ok(reversal)
    }
}
