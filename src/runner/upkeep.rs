//! Puts in order what attempts, or a process that died, have left.

use super::Runner;
use crate::engine::{Event, Kind, Phase, RunStatus, Step};
use crate::process::tree;
use crate::store::Run;
use crate::text::some_of;
use anyhow::{Result, ensure};

/// Ends what is left of a run whose supervisors were killed with it.
pub fn end_survivors(run: &Run) -> Result<()> {
    let owner = run.owner();
    let survivors = tree::end_marked(|mark| tree::is_mark_of(&owner, mark));
    ensure!(
        survivors.is_empty(),
        "processes of this run will not end: {}; end them first",
        some_of(survivors.iter().map(u32::to_string))
    );
    Ok(())
}

impl Runner {
    /// Must come before anything else in a run that another process began.
    pub async fn recover(&self) -> Result<()> {
        if self.state().status == RunStatus::Running {
            end_survivors(&self.stage.run)?;
            self.record(Event::Abandoned)?;
        }
        let landing = self.state().landing;
        if let Some(step) = landing {
            self.land(step).await?;
        }
        self.measure_what_is_left(false).await
    }

    /// The workspace of a `playbook` step that is still at work stays open, unless `all`.
    pub async fn measure_what_is_left(&self, all: bool) -> Result<()> {
        let steps: Vec<Step> = self.state().history().collect();
        // Inner steps first, while their group's workspace is still known.
        for step in steps.into_iter().rev().filter(|&step| all || !self.is_open_group(step)) {
            let footing = self.state()[step].detail().footing.clone();
            if let Some(footing) = footing {
                self.measure(step, &self.former_lease(step, footing).await?, false).await?;
            }
        }
        self.remove_worktrees()
    }

    fn is_open_group(&self, step: Step) -> bool {
        let node = &self.state()[step];
        node.spec.kind == Kind::Playbook
            && node.detail().expanded
            && matches!(node.phase, Phase::Open | Phase::Queued | Phase::Running)
    }

    /// Frees the workspaces of `playbook` steps that have failed or are being redone.
    pub(super) async fn close_groups(&self) -> Result<()> {
        let closed: Vec<Step> =
            self.workplaces.groups.borrow().keys().copied().filter(|&group| !self.is_open_group(group)).collect();
        for group in closed {
            let lease = self.workplaces.groups.borrow_mut().remove(&group).and_then(|cell| cell.get().cloned());
            let is_unmeasured = self.state()[group].detail().footing.is_some();
            if let Some(lease) = lease {
                if is_unmeasured {
                    self.measure(group, &lease, false).await?;
                }
                self.workplaces.give_back(group, lease);
            }
        }
        Ok(())
    }

    fn remove_worktrees(&self) -> Result<()> {
        let Ok(all) = self.stage.run.worktrees() else { return Ok(()) };
        let state = self.state();
        let needed: Vec<_> =
            state.history().filter_map(|step| state[step].detail().footing.as_ref()?.worktree.as_ref()).collect();
        for slot in std::fs::read_dir(&all).into_iter().flatten() {
            let slot = slot?.path();
            if !needed.iter().any(|worktree| worktree.starts_with(&slot)) {
                // `flow clean` tries again.
                _ = std::fs::remove_dir_all(slot);
            }
        }
        _ = std::fs::remove_dir(all);
        Ok(())
    }
}
