//! What to do next.

use super::obstacle::Obstacle;
use super::{Action, Phase, Situation, State, Step};
use crate::model::{Access, Halt, MEMORY_GATE, Mode, RunStatus};
use jiff::{SignedDuration, Timestamp};

/// A quota that lifts later than this pauses the run.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(6);

/// How long nothing may happen before a command goes ahead of a landing. The command that keeps the
/// landing waiting may be a server that waits for this one.
pub(super) const STANDSTILL: SignedDuration = SignedDuration::from_secs(60);

impl State {
    /// `None` means that there is nothing to do until an attempt ends, an answer comes or time passes.
    pub fn next(&self, situation: Situation) -> Option<Action> {
        let indexes = &self.indexes;
        if let Some(landing) = &self.landing {
            return Some(Action::Land(landing.step));
        }
        if let Some(halt) = &self.halt {
            return indexes
                .live
                .is_empty()
                .then_some(Action::Finish(match halt {
                    Halt::Interrupted => RunStatus::Interrupted,
                    Halt::Stopped => RunStatus::Stopped,
                    Halt::Aborted(_) | Halt::OutOfTime | Halt::Broken(_) => RunStatus::Failed,
                }));
        }
        let has_work = !indexes.live.is_empty() || !indexes.queued.is_empty();
        if has_work
            && self
                .time_left(situation.now)
                .is_some_and(|left| left.is_zero())
        {
            return Some(Action::RunOutOfTime);
        }
        // What a redo has stopped must be gone before anything starts in its stead.
        if self.unwanted().next().is_some() {
            return None;
        }

        let first = |steps: &std::collections::BTreeSet<Step>| steps.first().copied();
        let unhindered = |step: &&Step| self.obstacle(**step, situation.now).is_none();
        None.or_else(|| {
            indexes
                .accepted
                .iter()
                .find(unhindered)
                .copied()
                .map(Action::Land)
        })
        .or_else(|| {
            indexes
                .sleeping
                .first()
                .filter(|(until, _)| *until <= situation.now)
                .map(|&(_, step)| Action::Wake(step))
        })
        .or_else(|| {
            indexes
                .due
                .iter()
                .find(|&&step| !self.awaits_last_check(step))
                .copied()
                .map(Action::Prepare)
        })
        .or_else(|| {
            indexes
                .unopened
                .iter()
                .find(unhindered)
                .copied()
                .map(Action::Open)
        })
        .or_else(|| {
            first(&indexes.blocked)
                .filter(|_| situation.attended)
                .map(Action::Ask)
        })
        .or_else(|| {
            let has_slot = indexes.live.len() < self.settings.limits.parallel;
            let mut queued = indexes
                .queued
                .iter()
                .map(|(_, step)| step)
                .take_while(|_| has_slot);
            queued.find(unhindered).copied().map(Action::Start)
        })
        .or_else(|| self.ending(situation).map(Action::Finish))
    }

    /// The steps whose live attempts should be stopped.
    pub fn unwanted(&self) -> impl Iterator<Item = Step> {
        self.live()
            .filter(|&step| self.halt.is_some() || self[step].phase != Phase::Running)
    }

    /// When the passing of time alone will give `next` something to do.
    pub fn alarm(&self, now: Timestamp) -> Option<Timestamp> {
        if self.halt.is_some() {
            return None;
        }
        let wake = self
            .indexes
            .sleeping
            .first()
            .map(|&(until, _)| until)
            .filter(|_| self.unwanted().next().is_none());
        let timeout = self
            .time_left(now)
            .filter(|_| !self.indexes.live.is_empty());
        let timeout = timeout.and_then(|left| now.checked_add(left).ok());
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
        if self.awaits_last_check(step) {
            return Some(Obstacle::LastCheck);
        }
        if self.is_last_check_premature(step) {
            return Some(Obstacle::OtherSteps);
        }
        let node = &self[step];
        let holders = self
            .indexes
            .holding
            .iter()
            .filter(|&&holder| holder != step);
        let mut holders = holders.map(|&holder| (holder, &self[holder]));
        let in_the_way = holders.find(|&(holder, held)| {
            let conflict = match node.phase {
                Phase::Accepted => held.terms().access == Access::Command,
                _ => node.terms().conflict_with(held.terms()),
            };
            conflict && self.place(holder) == self.place(step)
        });
        if let Some((_, holder)) = in_the_way {
            return Some(Obstacle::Turn(holder.id()));
        }
        if node.phase == Phase::Accepted || node.is_unopened() {
            return None;
        }
        // Commands that overlap would otherwise keep a landing waiting for as long as there are more.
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
        (self.indexes.live.len() >= self.settings.limits.parallel).then_some(Obstacle::Slot)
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
                && self[sleeper].terms().provider == self[step].terms().provider
        });
        if let Some(&(until, _)) = quota {
            return Some(Obstacle::Quota(until));
        }
        let crowded =
            self.settings.mode == Mode::Safe && self.live().any(|other| self[other].asks_agents());
        crowded.then_some(Obstacle::SafeMode)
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
            || (situation.attended && !indexes.asking.is_empty())
        {
            return None;
        }
        let has_failed =
            !indexes.blocked.is_empty() || self.asking().any(|step| self[step].failure.is_some());
        Some(if self.unsettled_roots == 0 {
            RunStatus::Succeeded
        } else if has_failed || self.is_out_of_budget() {
            RunStatus::Failed
        } else {
            RunStatus::Paused
        })
    }
}
