//! Puts in order what attempts, or a process that died, have left.

use super::Runner;
use super::measure::Alibi;
use crate::engine::{Event, Kind, Phase, RunStatus, Step};
use crate::process::{Mark, tree};
use crate::store::Run;
use crate::text::some_of;
use anyhow::{Result, ensure};
use jiff::Timestamp;
use std::time::SystemTime;

/// Ends what is left of a run whose supervisors were killed with it.
pub fn end_survivors(run: &Run) -> Result<()> {
    let owner = run.owner();
    if !tree::is_any_marked(Mark::of(&owner)) {
        return Ok(());
    }
    let survivors = tree::end_marked(Mark::of(&owner));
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
        self.stage.run.shield()?;
        if self.state().status == RunStatus::Running {
            end_survivors(&self.stage.run)?;
            self.record(Event::Abandoned)?;
        }
        self.finish_landing().await?;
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
                match self.measure(step, &lease, Alibi::default()).await {
                    // Its attempt has failed with the same error, and its workspace is kept until that is put right.
                    Err(_) if !all && self.state()[step].failure.is_some() => {}
                    measured => measured?,
                }
            }
        }
        self.release_worktrees().await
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
                    self.measure(group, &lease, Alibi::default()).await?;
                }
                self.give_back(group, lease)?;
            }
        }
        Ok(())
    }

    /// Removes the copies and notes that steps were measured by, unless one still has to be.
    pub(super) fn remove_scratch(&self) -> Result<()> {
        let state = self.state();
        let is_needed = state.landing.is_some() || state.history().any(|step| state[step].detail().footing.is_some());
        if is_needed { Ok(()) } else { crate::workspace::remove_all(&self.stage.run.scratch()) }
    }
}
