//! Puts in order what attempts, or a process that died, have left.

use super::Runner;
use crate::engine::{Event, Kind, Phase, RunStatus, Step};
use crate::process::tree;
use crate::store::Run;
use crate::text::some_of;
use anyhow::{Result, ensure};
use jiff::Timestamp;
use std::time::SystemTime;

/// Ends what is left of a run whose supervisors were killed with it.
pub fn end_survivors(run: &Run) -> Result<()> {
    let owner = run.owner();
    if !tree::is_any_marked(|mark| tree::is_mark_of(&owner, mark)) {
        return Ok(());
    }
    let survivors = tree::end_marked(|mark| tree::is_mark_of(&owner, mark));
    std::fs::File::open(run.stamp())?.set_modified(SystemTime::now())?;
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
                let mut lease = self.former_lease(step, footing).await?;
                lease.ended = self.end_of_attempt(step).filter(|_| lease.footing.worktree.is_none());
                self.measure(step, &lease, false).await?;
            }
        }
        self.remove_worktrees()
    }

    /// When the processes of an attempt that a crash cut short were gone, if that is known.
    fn end_of_attempt(&self, step: Step) -> Option<Timestamp> {
        let started = self.state()[step].attempts.last()?.started;
        let stamp = self
            .stage
            .run
            .stamp()
            .metadata()
            .and_then(|file| file.modified())
            .ok()
            .and_then(|time| time.try_into().ok());
        let boot =
            sysinfo::System::boot_time().ok().and_then(|seconds| Timestamp::from_second(seconds.try_into().ok()?).ok());
        [stamp, boot].into_iter().flatten().find(|&end| end > started)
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
