//! Commands with `finally`, which run as the run ends, and the redoing of what they took down.
//!
//! Both go one step at a time while no other step is at work, so neither waits for a turn or for a
//! last check.

use super::closing::Closing;
use super::{Action, Phase, Situation, State, Step};
use crate::model::{Halt, Kind, RunStatus};
use anyhow::{Result, ensure};
use std::cmp::Reverse;

impl State {
    /// Each comes after those that it needs.
    pub fn finally_steps(&self) -> impl Iterator<Item = Step> {
        self.finally.iter().copied()
    }

    /// The `finally` steps that would run if the run ended now.
    pub fn owed_finally(&self) -> Vec<Step> {
        let mut owed = Vec::new();
        for step in self.finally_steps() {
            let has_started = |need: &Step| owed.contains(need) || self.has_started(*need, step);
            let is_skipped = |need: &Step| matches!(self[*need].phase, Phase::Skipped(_));
            let needs = &self[step].needs;
            let is_owed = self[step].phase == Phase::Pending
                && (needs.is_empty() || needs.iter().any(has_started))
                && needs
                    .iter()
                    .all(|need| has_started(need) || is_skipped(need))
                && self.closed_gate_before(step).is_none();
            if is_owed {
                owed.push(step);
            }
        }
        owed
    }

    /// What keeps a `finally` step from running, although one of its needs has started.
    pub fn finally_hindrance(&self, step: Step) -> Option<Step> {
        let needs = || self[step].needs.iter().copied();
        needs().find(|&need| self.has_started(need, step))?;
        self.closed_gate_before(step).or_else(|| {
            needs().find(|&need| !self.has_started(need, step) && !self[need].phase.is_settled())
        })
    }

    /// Whether `need` has started since what `finally` took down was given up for redoing.
    fn has_started(&self, need: Step, finally: Step) -> bool {
        let node = &self[need];
        if node.spec.kind == Kind::Gate {
            return node.phase == Phase::Done;
        }
        if node.spec.finally && node.phase == Phase::Pending {
            return false;
        }
        let has_begun = !node.attempts.is_empty() || node.detail().expanded;
        has_begun && !self[finally].detail().awaited.contains(&need)
    }

    fn closed_gate_before(&self, step: Step) -> Option<Step> {
        let mut before = self.upstream(vec![step]).into_iter();
        before.find(|&earlier| self.has_gate_ahead(earlier))
    }

    /// The `finally` steps that have not ended, which no other step waits for.
    pub(super) fn unsettled_finally(&self) -> usize {
        let is_unsettled = |step: &Step| !self[*step].phase.is_settled();
        self.finally_steps().filter(is_unsettled).count()
    }

    pub(super) fn list_finally(&mut self) {
        let roots = self.roots.iter().copied();
        let mut steps: Vec<Step> = roots.filter(|&step| self[step].spec.finally).collect();
        steps.sort_by_key(|&step| Reverse(self[step].priority));
        self.finally = steps;
    }

    pub(super) fn note_start(&mut self, step: Step) {
        let parent = self[step].parent;
        for finally in self.finally.clone() {
            let is_other = |need: &Step| *need != step && Some(*need) != parent;
            self[finally].tidy(|detail| detail.awaited.retain(is_other));
        }
        if self[step].spec.finally {
            self[step].detail_mut().has_taken_down = true;
        }
    }

    /// What to do once the other steps have ended with `status`.
    pub(super) fn finish_or_close(&self, status: RunStatus) -> Action {
        let has_more_to_do = match status {
            RunStatus::Paused => false,
            RunStatus::Succeeded => self.unsettled_finally() > 0,
            _ => !self.owed_finally().is_empty(),
        };
        if has_more_to_do && !self.is_forced() {
            Action::Close(status)
        } else {
            Action::Finish(status)
        }
    }

    /// Whether a second Ctrl-C has come, which also ends the `finally` steps.
    pub fn is_forced(&self) -> bool {
        self.interrupts > 1
    }

    pub(super) fn close(&mut self, status: RunStatus) -> Result<()> {
        ensure!(
            self.closing.is_none() && self.indexes.live.is_empty(),
            "the run is not ready to close"
        );
        let steps = self.owed_finally();
        for step in self.finally.clone() {
            if steps.contains(&step) {
                self.set_phase(step, Phase::Due);
            } else if status == RunStatus::Succeeded && self[step].phase == Phase::Pending {
                self.set_phase(step, Phase::Skipped("its needs have not started".into()));
            }
        }
        self.closing = Some(Closing { status, steps });
        Ok(())
    }

    /// The `finally` step whose turn it is.
    pub(super) fn closing_step(&self) -> Option<Step> {
        let has_ended =
            |step: &Step| self[*step].phase.is_settled() || self[*step].phase == Phase::Blocked;
        let mut steps = self.closing.as_ref()?.steps.iter().copied();
        steps.find(|step| !has_ended(step) && !self.is_forced())
    }

    pub(super) fn next_in_closing(
        &self,
        closing: &Closing,
        situation: Situation,
    ) -> Option<Action> {
        if let Some(step) = self.closing_step() {
            return self.next_alone(step, situation);
        }
        let status = match (&self.halt, closing.status) {
            (Some(halt), _) => Halt::status(halt),
            (None, RunStatus::Succeeded) if self.unsettled_finally() > 0 => RunStatus::Failed,
            (None, status) => status,
        };
        self.indexes
            .live
            .is_empty()
            .then_some(Action::Finish(status))
    }

    /// For a step that has the run to itself.
    pub(super) fn next_alone(&self, step: Step, situation: Situation) -> Option<Action> {
        match self[step].phase {
            Phase::Due => Some(Action::Prepare(step)),
            Phase::Queued if self.obstacle(step, situation.now).is_none() => {
                Some(Action::Start(step))
            }
            Phase::Sleeping { until, .. } if until <= situation.now => Some(Action::Wake(step)),
            Phase::Accepted => Some(Action::Land(step)),
            Phase::Blocked if situation.attended => Some(Action::Ask(step)),
            _ => None,
        }
    }

    /// One that flow could not carry through, as on a full disk, would only fail so again.
    pub(super) fn leave_if_cut_short(&mut self, step: Step) {
        if self[step].phase == Phase::Queued
            && let Some(closing) = &mut self.closing
        {
            closing.steps.retain(|&other| other != step);
        }
    }

    /// Those that have not ended wait for the run's next end.
    pub(super) fn end_closing(&mut self) {
        self.closing = None;
        for step in self.finally.clone() {
            if !self[step].phase.is_settled() && self[step].phase != Phase::Blocked {
                self.set_phase(step, Phase::Pending);
            }
        }
    }

    /// Whether the run goes on with its work after `finally` steps have had their turn.
    pub(super) fn must_restore(&self) -> bool {
        let has_had_turn =
            |step: Step| self[step].phase != Phase::Pending || self[step].detail().has_taken_down;
        self.finally_steps().any(has_had_turn) && self.unsettled_roots > self.unsettled_finally()
    }

    /// The commands that have ended, and whose work a `finally` step has taken down.
    pub fn taken_down(&self) -> Vec<Step> {
        let have_run = self
            .finally_steps()
            .filter(|&step| self[step].detail().has_taken_down);
        let needs = have_run.flat_map(|step| &self[step].needs);
        let instances = needs.flat_map(|need| match (self[*need].spec.kind, &self[*need].phase) {
            (Kind::FanOut, Phase::Skipped(_)) => &[],
            (Kind::FanOut, _) => &self[*need].children[..],
            _ => std::slice::from_ref(need),
        });
        let is_ended_command = |step: &Step| {
            let node = &self[*step];
            node.spec.kind == Kind::Command
                && !node.spec.finally
                && matches!(node.phase, Phase::Done | Phase::Tolerated)
        };
        let mut steps: Vec<Step> = instances.copied().filter(is_ended_command).collect();
        steps.sort();
        steps.dedup();
        steps
    }

    /// Has `commands` done again before all else. What came after them keeps its results.
    pub(super) fn restore(&mut self, commands: Vec<Step>) {
        let mut restoring = std::mem::take(&mut self.restoring);
        restoring.retain(|&step| !self[step].phase.is_settled());
        for &step in &commands {
            if let Some(fan_out) = self[step].parent {
                self[fan_out].failure = None;
                self.set_phase(fan_out, Phase::Open);
            }
            self.clear(step);
            self[step].reworks = 0;
            self.set_phase(step, Phase::Due);
        }
        restoring.extend(commands);
        restoring.sort_by_key(|&step| {
            let root = self[step].parent.unwrap_or(step);
            Reverse((self[root].priority, self[step].priority))
        });
        self.restoring = restoring;

        for step in self.finally.clone() {
            self.clear(step);
            self.set_phase(step, Phase::Pending);
        }
        for step in self.finally.clone() {
            if self[step].detail().has_taken_down {
                let needs = self[step].needs.iter().copied();
                let awaited = needs
                    .filter(|&need| !matches!(self[need].phase, Phase::Done | Phase::Tolerated))
                    .collect();
                let detail = self[step].detail_mut();
                detail.awaited = awaited;
                detail.has_taken_down = false;
            }
        }
    }

    /// The command that is being done again, and that all other steps wait for.
    pub(super) fn restoring_step(&self) -> Option<Step> {
        let mut steps = self.restoring.iter().copied();
        steps.find(|&step| !self[step].phase.is_settled())
    }

    /// Whether the step is only unsettled because it, or an instance of it, is being done again.
    pub(super) fn is_being_restored(&self, step: Step) -> bool {
        let mut steps = self.restoring.iter();
        steps.any(|&other| other == step || self[other].parent == Some(step))
    }
}
