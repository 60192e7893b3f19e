use super::{Blobs, Change};
use anyhow::Result;
use std::collections::BTreeMap;
use std::path::Path;

impl Blobs {
    /// The changes that take `made`, oldest first, out of `dir` and leave all other edits in. Also
    /// the paths at which that cannot be done.
    pub fn reversal<'a>(
        &self,
        dir: &Path,
        made: impl Iterator<Item = &'a Change>,
    ) -> Result<(Vec<Change>, Vec<String>)> {
        let mut histories: BTreeMap<&str, Vec<&Change>> = BTreeMap::new();
        made.for_each(|change| histories.entry(&change.path).or_default().push(change));
        let (mut changes, mut refused) = (Vec::new(), Vec::new());
        for (path, history) in histories {
            let last = history.last().and_then(|change| change.after.as_ref());
            let file = dir.join(path);
            let current = if self.is_at(last, &file)? { last.cloned() } else { self.take(&file)? };
            let mut version = Some(current.clone());
            for change in history.iter().rev() {
                let Some(now) = version else { break };
                version = self.rebase(&change.reversed(), now)?.map(|undone| undone.after);
            }
            match version {
                Some(after) if after == current => {}
                Some(after) => changes.push(Change { path: path.into(), before: current, after }),
                None => refused.push(path.into()),
            }
        }
        refused.extend(self.collisions(dir, &changes)?);
        Ok((changes, refused))
    }
}
