use crate::model::RepoId;
use crate::workspace::worktree::Worktree;
use anyhow::Result;
use std::cell::{Cell, RefCell};

/// The worktrees that this process has used and that no step is in now.
#[derive(Default)]
pub struct Spares {
    list: RefCell<Vec<Spare>>,
    were_wanted: Cell<bool>,
}

struct Spare {
    /// The step that had it last. `None` if only checks ran in it.
    step: Option<String>,
    repo: RepoId,
    worktree: Worktree,
}

impl Spares {
    pub fn put(&self, step: Option<&str>, repo: &RepoId, worktree: Worktree) -> Result<()> {
        worktree.slot.release()?;
        let spare = Spare {
            step: step.map(Into::into),
            repo: repo.clone(),
            worktree,
        };
        self.list.borrow_mut().push(spare);
        Ok(())
    }

    /// A step gets its last worktree again if it can, since its conversation knows the paths.
    pub fn take(&self, step: Option<&str>, repo: &RepoId) -> Option<Worktree> {
        self.were_wanted.set(true);
        let mut list = self.list.borrow_mut();
        list.retain(|spare| spare.worktree.slot.exists());
        let (position, _) = list
            .iter()
            .enumerate()
            .filter(|(_, spare)| spare.repo == *repo)
            .min_by_key(|(_, spare)| (spare.step.as_deref() != step, spare.step.is_some()))?;
        Some(list.remove(position).worktree)
    }

    /// Leaves them to other runs. Whether this process has used any worktree.
    pub fn release(&self) -> bool {
        self.list.take();
        self.were_wanted.get()
    }
}
