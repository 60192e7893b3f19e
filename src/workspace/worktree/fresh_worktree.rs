use super::Provisions;
use crate::model::Change;
use crate::workspace::stat::Stat;
use crate::workspace::{Base, CancelFlag, Copies, Snapshot, Tree};
use anyhow::Result;
use std::ffi::OsString;
use std::sync::Arc;

/// A worktree that has been reset, and whose base is not fixed yet.
#[derive(Clone)]
pub struct FreshWorktree {
    pub tree: Tree,
    pub provisions: Provisions,
    pub(super) snapshot: Arc<Snapshot>,
    /// What the source ignores stays ignored here.
    pub(super) ignored: Vec<OsString>,
}

impl FreshWorktree {
    /// Makes changes that are no step's work.
    pub fn amend(&mut self, changes: &[Change]) -> Result<()> {
        if !changes.is_empty() {
            self.tree.replay(changes)?;
            self.absorb()?;
        }
        Ok(())
    }

    /// Takes what a command has done as no step's work. Gives the ignored paths that it made.
    pub fn absorb(&mut self) -> Result<Vec<OsString>> {
        self.snapshot = self.tree.snapshot()?;
        let made = self.provisions.unknown_among(&self.snapshot.ignored);
        self.provisions.add(made.clone());
        self.tree = self.tree.worktree(
            &self.tree.dir,
            self.provisions.paths(),
            Some(self.snapshot.clone()),
        );
        self.tree
            .make_copies(&self.snapshot, Copies::Small, &CancelFlag::default())?;
        Ok(made)
    }

    /// See [`Provisions::packages`].
    pub fn packages(&self) -> u64 {
        self.provisions
            .packages(&self.tree.dir, &self.provisions.paths())
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshot.clone()
    }

    pub fn into_base(mut self) -> Result<(Tree, Base)> {
        // With the tree's own hold on the snapshot gone, that need not be copied.
        self.tree = self.tree.reopen(&self.tree.dir, None);
        let snapshot = Snapshot {
            ignored: self.ignored,
            ..Arc::unwrap_or_clone(self.snapshot)
        };
        self.provisions
            .lacks
            .retain(|path| Stat::at(&self.tree.dir.join(path)).is_none());
        let base = Base {
            snapshot: Arc::new(snapshot),
            standing: self.tree.standing()?,
            provisions: Some(self.provisions),
        };
        Ok((self.tree.reopen(&self.tree.dir, Some(&base)), base))
    }
}
