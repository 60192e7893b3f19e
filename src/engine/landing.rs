//! From a step's accepted work to that work in its place.

use super::{PendingLanding, Phase, State, Step};
use crate::model::{Change, Failure, Halt, Kind, choice};
use anyhow::{Context, Result};

impl State {
    pub(super) fn begin_landing(&mut self, step: Step, fitted: Option<&Vec<Change>>) {
        let changes = fitted.unwrap_or(&self[step].detail().kept).clone();
        let worktree = self
            .ancestors(step)
            .filter(|&group| self[group].spec.kind == Kind::Playbook)
            .find_map(|group| self[group].detail().placement.as_ref()?.worktree.clone());
        self.landing = Some(PendingLanding {
            step,
            changes,
            worktree,
        });
    }

    /// A person may have sent the step back meanwhile. Its files have landed all the same.
    pub(super) fn end_landing(&mut self, step: Step) -> Result<()> {
        let landing = self.take_landing(step)?;
        let detail = self[step].detail_mut();
        let kept = std::mem::take(&mut detail.kept);
        // A change that the user had made too is still the step's.
        detail
            .delivered
            .extend(kept.into_iter().map(|change| change.path));
        detail.patch = None;
        self.deliver(step, landing.changes);
        if self[step].phase == Phase::Accepted {
            self.note_success(step);
            self.succeed(step);
        }
        Ok(())
    }

    pub(super) fn collide(&mut self, step: Step, reason: &str, is_hindered: bool) {
        self.landing = None;
        self[step].detail_mut().is_hindered = is_hindered;
        if !is_hindered {
            // An inner playbook's work rests on the old files, so a retry starts it over.
            self.retire_children(step);
        }
        self.fail(step, Failure::new(reason));
    }

    /// Takes the step's work as it is.
    pub(super) fn accept(&mut self, step: Step) {
        if let Some(contest) = self.contest_of(step).filter(|_| self.is_contending(step)) {
            return self.qualify(step, contest);
        }
        if self[step].detail().kept.is_empty() {
            self.note_success(step);
            return self.succeed(step);
        }
        self.set_phase(step, Phase::Accepted);
        self.take_turn(step);
    }

    /// The checkout is on another branch than when the step began.
    pub(super) fn answer_branch(&mut self, step: Step, picked: &str) {
        if picked == choice::LAND {
            self[step].detail_mut().branch = None;
        } else {
            self.halt.get_or_insert(Halt::Stopped);
        }
        self.accept(step);
    }

    pub(super) fn take_landing(&mut self, step: Step) -> Result<PendingLanding> {
        let landing = self.landing.take().filter(|landing| landing.step == step);
        landing.context("the step was not landing")
    }
}
