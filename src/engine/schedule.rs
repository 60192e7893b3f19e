//! What to do next.

use super::obstacle::Obstacle;
use super::{Action, Phase, Situation, State, Step};
use crate::model::{Access, MEMORY_GATE, Mode, RunStatus};
use jiff::{SignedDuration, Timestamp};
use std::time::Duration;

/// A quota that lifts later than this pauses the run.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(6);

/// How long nothing may happen before a command goes ahead of a landing. The command that keeps the
/// landing waiting may be a server that waits for this one.
pub(super) const STANDSTILL: SignedDuration = SignedDuration::from_secs(60);

impl State {
    /// `None` means that there is nothing to do until an attempt ends, an answer comes or time
    /// passes.
    pub fn next(&self, situation: Situation) -> Option<Action> {
        if let Some(landing) = &self.landing {
            return Some(Action::Land(landing.step));
        }
        if let Some(closing) = &self.closing {
            return self.next_in_closing(closing, situation);
        }
        let is_idle = self.indexes.live.is_empty();
        if let Some(halt) = &self.halt {
            return is_idle.then(|| self.finish_or_close(halt.status()));
        }
        if self.must_restore() {
            return Some(Action::Restore);
        }
        let has_work = !is_idle || !self.indexes.queued.is_empty();
        if has_work && self.time_left(situation.now) == Some(Duration::ZERO) {
            return Some(Action::RunOutOfTime);
        }
        // What a redo has stopped must be gone before anything starts in its stead.
        if self.unwanted().next().is_some() {
            return None;
        }
        let action = match self.restoring_step() {
            Some(step) => self.next_alone(step, situation),
            None => self.next_for_a_step(situation),
        };
        action.or_else(|| Some(self.finish_or_close(self.ending(situation)?)))
    }

    /// The most urgent thing that some step is ready for.
    fn next_for_a_step(&self, situation: Situation) -> Option<Action> {
        let indexes = &self.indexes;
        let is_free = |step: &Step| self.obstacle(*step, situation.now).is_none();
        if let Some(step) = indexes.accepted.iter().copied().find(is_free) {
            return Some(Action::Land(step));
        }
        if let Some((until, step)) = self.wakes_at()
            && until <= situation.now
        {
            return Some(Action::Wake(step));
        }
        let mut due = indexes.due.iter().copied();
        if let Some(step) = due.find(|&step| !self.awaits_last_check(step)) {
            return Some(Action::Prepare(step));
        }
        if let Some(step) = indexes.unopened.iter().copied().find(is_free) {
            return Some(Action::Open(step));
        }
        if situation.attended
            && let Some(&step) = indexes.blocked.first()
        {
            return Some(Action::Ask(step));
        }
        if !self.has_free_slot() {
            return None;
        }
        let mut queued = indexes.queued.iter().map(|&(_, step)| step);
        queued.find(is_free).map(Action::Start)
    }

    fn has_free_slot(&self) -> bool {
        self.indexes.live.len() < self.settings.limits.parallel
    }

    /// A step that holds the tree which `step` needs.
    fn holder_in_the_way(&self, step: Step) -> Option<Step> {
        let conflicts = |holder: Step| match self[step].phase {
            Phase::Accepted => self[holder].terms().access == Access::Command,
            _ => self.must_take_turns(step, holder),
        };
        let mut holders = self.indexes.holding.iter().copied();
        holders.find(|&holder| {
            holder != step && conflicts(holder) && self.place(holder) == self.place(step)
        })
    }

    /// The steps whose live attempts should be stopped.
    pub fn unwanted(&self) -> impl Iterator<Item = Step> {
        let is_halted = self.is_forced() || (self.halt.is_some() && self.closing.is_none());
        self.live()
            .filter(move |&step| is_halted || self[step].phase != Phase::Running)
    }

    /// When the passing of time alone will give `next` something to do.
    pub fn alarm(&self, now: Timestamp) -> Option<Timestamp> {
        if self.closing.is_some() {
            let Phase::Sleeping { until, .. } = self[self.closing_step()?].phase else {
                return None;
            };
            return Some(until);
        }
        if self.halt.is_some() {
            return None;
        }
        let can_wake = self.unwanted().next().is_none();
        let wake = self.wakes_at().filter(|_| can_wake).map(|(until, _)| until);
        let timeout = match self.time_left(now) {
            Some(left) if !self.indexes.live.is_empty() => now.checked_add(left).ok(),
            _ => None,
        };
        let may_hold_commands =
            !self.indexes.accepted.is_empty() && !self.indexes.queued.is_empty();
        let standstill = self
            .updated
            .checked_add(STANDSTILL)
            .ok()
            .filter(|&end| may_hold_commands && end > now);
        [wake, timeout, standstill].into_iter().flatten().min()
    }

    pub fn obstacle(&self, step: Step, now: Timestamp) -> Option<Obstacle<'_>> {
        if self[step].spec.finally || self.restoring_step() == Some(step) {
            return self
                .obstacle_to_agents(step, now)
                .filter(|_| self[step].asks_agents());
        }
        if self.awaits_last_check(step) {
            return Some(Obstacle::LastCheck);
        }
        if self.is_last_check_premature(step) {
            return Some(Obstacle::OtherSteps);
        }
        let node = &self[step];
        if let Some(holder) = self.holder_in_the_way(step) {
            return Some(Obstacle::Turn(self[holder].id()));
        }
        if node.phase == Phase::Accepted || node.is_unopened() {
            return None;
        }
        // A landing goes before new commands, or a stream of them could hold it up for ever.
        if node.terms().access == Access::Command
            && now.duration_since(self.updated) < STANDSTILL
            && let Some(&accepted) = self
                .indexes
                .accepted
                .iter()
                .find(|&&other| self.place(other) == self.place(step))
        {
            return Some(Obstacle::Turn(self[accepted].id()));
        }
        if node.asks_agents()
            && let Some(obstacle) = self.obstacle_to_agents(step, now)
        {
            return Some(obstacle);
        }
        (!self.has_free_slot()).then_some(Obstacle::Slot)
    }

    fn obstacle_to_agents(&self, step: Step, now: Timestamp) -> Option<Obstacle<'_>> {
        if self.budget_is_spent() {
            return Some(Obstacle::Budget);
        }
        if self
            .find(MEMORY_GATE)
            .is_some_and(|gate| self.indexes.asking.contains(&gate))
        {
            return Some(Obstacle::Memory);
        }
        let mut sleepers = self.indexes.sleeping.iter();
        let quota = sleepers.find(|&&(until, sleeper)| {
            until > now
                && matches!(self[sleeper].phase, Phase::Sleeping { quota: true, .. })
                && self[sleeper].provider() == self[step].provider()
        });
        // A step with a fallback meets the quota itself, and goes on with another provider.
        if let Some(&(until, _)) = quota.filter(|_| !self[step].terms().fallback) {
            return Some(Obstacle::Quota(until));
        }
        if self.settings.mode == Mode::Safe && self.live().any(|other| self[other].asks_agents()) {
            return Some(Obstacle::SafeMode);
        }
        self.crowded.map(Obstacle::Machine)
    }

    /// Whether some step will start once the machine has a place for it.
    fn waits_for_a_place(&self, now: Timestamp) -> bool {
        let waits = |step| matches!(self.obstacle(step, now), Some(Obstacle::Machine(_)));
        self.crowded.is_some() && self.indexes.queued.iter().any(|&(_, step)| waits(step))
    }

    /// Whether work is left that only the budget holds back.
    pub fn is_out_of_budget(&self) -> bool {
        self.budget_is_spent()
            && self
                .indexes
                .queued
                .iter()
                .any(|&(_, step)| self[step].asks_agents())
    }

    /// The time at which the earliest sleeping step goes on.
    pub fn wakes_at(&self) -> Option<(Timestamp, Step)> {
        self.indexes.sleeping.first().copied()
    }

    fn ending(&self, situation: Situation) -> Option<RunStatus> {
        let indexes = &self.indexes;
        let wakes_soon = self
            .wakes_at()
            .is_some_and(|(until, _)| until.duration_since(situation.now) <= LONGEST_WAIT);
        if !indexes.live.is_empty()
            || wakes_soon
            || self.waits_for_a_place(situation.now)
            || (situation.attended && !indexes.asking.is_empty())
        {
            return None;
        }
        let has_failed =
            !indexes.blocked.is_empty() || self.asking().any(|step| self[step].failure.is_some());
        let is_waiting_for_end = |step: &Step| self[*step].phase == Phase::Pending;
        let last_steps = self.finally_steps().filter(is_waiting_for_end).count();
        Some(if self.unsettled_roots == last_steps {
            RunStatus::Succeeded
        } else if has_failed || self.is_out_of_budget() {
            RunStatus::Failed
        } else {
            RunStatus::Paused
        })
    }
}
