//! Picks what a run does next.

use super::{Phase, State, Step};
use crate::model::{Access, MEMORY_GATE, Mode, RunStatus};
use jiff::{SignedDuration, Timestamp};
use std::fmt;
use std::time::Duration;

/// A quota that lifts later than this pauses the run.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_hours(6);

/// How long nothing may happen before a command goes ahead of a landing. The command that keeps the
/// landing waiting may be a server that waits for this one.
pub(super) const STANDSTILL: SignedDuration = SignedDuration::from_secs(60);

/// What the run does next. Each action records an event, so the engine does not ask for it again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// Work out the step's `when` and its terms, put a gate's question, or expand a fan-out.
    Prepare(Step),
    /// Give a `playbook` step its inner steps.
    Open(Step),
    Start(Step),
    Wake(Step),
    Land(Step),
    /// Put the step's failure to a person.
    Ask(Step),
    RunOutOfTime,
    /// Give the `finally` steps their turn, now that the others have ended with this status.
    Close(RunStatus),
    /// Redo the commands that a `finally` step has cleaned up after.
    Restore,
    Finish(RunStatus),
}

/// What the scheduler must know that is not in the journal.
#[derive(Clone, Copy, Debug)]
pub struct Situation {
    pub now: Timestamp,
    /// Whether a person can be asked.
    pub attended: bool,
}

/// Why a step that is ready has not started.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle<'a> {
    Slot,
    SafeMode,
    Budget,
    Memory,
    /// The machine already runs as many agents as `machine.max_agents` allows, which is this number.
    Machine(usize),
    Quota(Timestamp),
    /// The step with this id has the turn in the tree.
    Turn(&'a str),
    LastCheck,
    OtherSteps,
}

impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Slot => write!(f, "waits for a free slot"),
            Self::SafeMode => write!(f, "waits: safe mode runs one agent at a time"),
            Self::Budget => write!(f, "waits: the budget is spent"),
            Self::Memory => write!(f, "waits for the memory gate"),
            Self::Machine(limit) => {
                write!(f, "waits for other agents: `machine.max_agents` is {limit}")
            }
            Self::Quota(_) => write!(f, "waits for its provider's quota"),
            Self::Turn(holder) => write!(f, "takes turns with {holder}"),
            Self::LastCheck => write!(f, "waits for the checks to pass on what has landed"),
            Self::OtherSteps => write!(f, "waits for the other steps"),
        }
    }
}

/// These methods pick the next action.
impl State {
    /// `None` means that there is nothing to do until an attempt ends, an answer comes or time
    /// passes.
    pub fn next(&self, situation: Situation) -> Option<Action> {
        if let Some(landing) = &self.landing {
            return Some(Action::Land(landing.step));
        }
        if let Some(status) = self.finally.closing_status() {
            return self.next_in_closing(status, situation);
        }
        if let Some(halt) = &self.process.halt {
            return self.is_idle().then(|| self.finish_or_close(halt.status()));
        }
        if self.finally.must_restore(self) {
            return Some(Action::Restore);
        }
        let has_work = !self.is_idle() || !self.indexes().queued.is_empty();
        if has_work && self.time_left(situation.now) == Some(Duration::ZERO) {
            return Some(Action::RunOutOfTime);
        }
        // An attempt that a redo has cancelled must be gone before anything starts in its place.
        if self.attempts_to_cancel().next().is_some() {
            return None;
        }
        let action = match self.finally.restoring_step(self) {
            Some(step) => self.next_for_only(step, situation),
            None => self.most_urgent_action(situation),
        };
        action.or_else(|| Some(self.finish_or_close(self.final_status(situation)?)))
    }

    /// Whether `action` would show or use the work that has landed, or end the run as a success. The
    /// run must then have a verdict on that work, or record `Unchecked`.
    pub fn would_deliver(&self, action: Action) -> bool {
        if self.finally.is_closing() || self.finally.restoring_step(self).is_some() {
            return false;
        }
        match action {
            Action::Prepare(step) | Action::Start(step) => {
                self.indexes().needing_checks.contains(&step)
            }
            Action::Close(status) | Action::Finish(status) => status == RunStatus::Succeeded,
            _ => false,
        }
    }

    /// The steps whose live attempts should be stopped.
    pub fn attempts_to_cancel(&self) -> impl Iterator<Item = Step> {
        let is_halted = self.process.halt.is_some() && !self.finally.is_closing();
        let cancels_all = is_halted || self.is_force_quit();
        self.live()
            .filter(move |&step| cancels_all || self[step].phase != Phase::Running)
    }

    /// When the passing of time alone will give [`Self::next`] something to do.
    pub fn next_deadline(&self, now: Timestamp) -> Option<Timestamp> {
        if self.finally.is_closing() {
            return match self[self.closing_step()?].phase {
                Phase::Sleeping { until, .. } => Some(until),
                _ => None,
            };
        }
        if self.process.halt.is_some() {
            return None;
        }
        let can_wake = self.attempts_to_cancel().next().is_none();
        let wake = self.wakes_at().filter(|_| can_wake).map(|(until, _)| until);
        let time_left = self.time_left(now).filter(|_| !self.is_idle());
        let timeout = time_left.and_then(|left| now.checked_add(left).ok());
        let indexes = self.indexes();
        let may_hold_commands = !indexes.accepted.is_empty() && !indexes.queued.is_empty();
        let standstill = self.clock.updated().checked_add(STANDSTILL).ok();
        let standstill = standstill.filter(|&end| may_hold_commands && end > now);
        [wake, timeout, standstill].into_iter().flatten().min()
    }

    fn most_urgent_action(&self, situation: Situation) -> Option<Action> {
        let indexes = self.indexes();
        let is_free = |step: &Step| self.obstacle(*step, situation.now).is_none();
        if let Some(step) = indexes.accepted.iter().copied().find(is_free) {
            return Some(Action::Land(step));
        }
        if let Some((until, step)) = self.wakes_at()
            && until <= situation.now
        {
            return Some(Action::Wake(step));
        }
        if let Some(&step) = indexes.due.iter().find(|&&it| !self.awaits_last_check(it)) {
            return Some(Action::Prepare(step));
        }
        if let Some(step) = indexes.unopened.iter().copied().find(is_free) {
            return Some(Action::Open(step));
        }
        if let Some(step) = self.blocked().next().filter(|_| situation.attended) {
            return Some(Action::Ask(step));
        }
        if !self.has_free_slot() {
            return None;
        }
        self.queued().find(is_free).map(Action::Start)
    }

    /// The next action for a step that has the run to itself.
    fn next_for_only(&self, step: Step, situation: Situation) -> Option<Action> {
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

    fn queued(&self) -> impl Iterator<Item = Step> {
        self.indexes().queued.iter().map(|&(_, step)| step)
    }
}

/// These methods decide how a run ends.
impl State {
    /// Whether work is left that only the budget holds back.
    pub fn is_out_of_budget(&self) -> bool {
        self.budget_is_spent() && self.queued().any(|step| self[step].asks_agents())
    }

    /// Whether any step has not ended, other than a last check or one with `finally`.
    pub fn has_steps_left(&self) -> bool {
        self.unsettled_roots()
            > self.last_checks.due_count(self) + self.finally.unsettled_count(self)
    }

    /// How the steps other than the `finally` steps have ended. `None` if they may still go on.
    fn final_status(&self, situation: Situation) -> Option<RunStatus> {
        let now = situation.now;
        let wakes_soon = self
            .wakes_at()
            .is_some_and(|(until, _)| until.duration_since(now) <= LONGEST_WAIT);
        let waits_for_machine =
            |step| matches!(self.obstacle(step, now), Some(Obstacle::Machine(_)));
        if !self.is_idle()
            || wakes_soon
            || (self.process.reached_agent_limit.is_some() && self.queued().any(waits_for_machine))
            || (situation.attended && self.asking().next().is_some())
        {
            return None;
        }
        let has_failed = self.blocked().next().is_some()
            || self.asking().any(|step| self[step].round.failure.is_some());
        let finally = self.finally.steps();
        let waiting_for_end = finally.filter(|&step| self[step].phase == Phase::Pending);
        Some(if self.unsettled_roots() == waiting_for_end.count() {
            RunStatus::Succeeded
        } else if has_failed || self.is_out_of_budget() {
            RunStatus::Failed
        } else {
            RunStatus::Paused
        })
    }

    /// What to do once the steps other than the `finally` steps have ended with `status`.
    fn finish_or_close(&self, status: RunStatus) -> Action {
        let has_more_to_do = match status {
            RunStatus::Paused => false,
            RunStatus::Succeeded => self.finally.unsettled_count(self) > 0,
            _ => !self.finally.due(self).is_empty(),
        };
        if has_more_to_do && !self.is_force_quit() {
            Action::Close(status)
        } else {
            Action::Finish(status)
        }
    }

    fn closing_step(&self) -> Option<Step> {
        let step = self.finally.closing_step(self);
        step.filter(|_| !self.is_force_quit())
    }

    /// The next action while the `finally` steps run. The other steps have ended with `status`.
    fn next_in_closing(&self, status: RunStatus, situation: Situation) -> Option<Action> {
        if let Some(step) = self.closing_step() {
            return self.next_for_only(step, situation);
        }
        let has_failed = status == RunStatus::Succeeded && self.finally.unsettled_count(self) > 0;
        let status = match &self.process.halt {
            Some(halt) => halt.status(),
            None if has_failed => RunStatus::Failed,
            None => status,
        };
        self.is_idle().then_some(Action::Finish(status))
    }
}

/// These methods find what keeps a step waiting.
impl State {
    pub fn obstacle(&self, step: Step, now: Timestamp) -> Option<Obstacle<'_>> {
        let node = &self[step];
        let to_agents = || {
            node.asks_agents()
                .then(|| self.obstacle_to_agents(step, now))?
        };
        if node.spec.finally || self.finally.restoring_step(self) == Some(step) {
            return to_agents();
        }
        if self.awaits_last_check(step) {
            return Some(Obstacle::LastCheck);
        }
        if self.is_premature_last_check(step) {
            return Some(Obstacle::OtherSteps);
        }
        let shares_tree = |other: &Step| self.destination(*other) == self.destination(step);
        let holders = self.indexes().turn_holders.iter().copied();
        let mut in_the_way = holders.filter(|&holder| self.must_take_turns(step, holder));
        if let Some(holder) = in_the_way.find(shares_tree) {
            return Some(Obstacle::Turn(self[holder].id()));
        }
        if node.phase == Phase::Accepted || node.is_unopened() {
            return None;
        }
        // A landing goes before new commands, or a stream of them could hold it up for ever.
        if node.terms().access == Access::Command
            && now.duration_since(self.clock.updated()) < STANDSTILL
            && let Some(accepted) = self.indexes().accepted.iter().copied().find(shares_tree)
        {
            return Some(Obstacle::Turn(self[accepted].id()));
        }
        to_agents().or((!self.has_free_slot()).then_some(Obstacle::Slot))
    }

    /// How many attempts may be at work before one of those that are alive now has ended.
    pub fn foreseen_attempts(&self) -> usize {
        let indexes = self.indexes();
        let near = [
            &indexes.live,
            &indexes.due,
            &indexes.unopened,
            &indexes.accepted,
            &indexes.asking,
        ];
        let near: usize = near.iter().map(|steps| steps.len()).sum();
        match self.settings.mode {
            Mode::Safe => 1,
            _ => self
                .settings
                .limits
                .parallel
                .min(near + indexes.queued.len() + indexes.sleeping.len()),
        }
    }

    fn has_free_slot(&self) -> bool {
        self.indexes().live.len() < self.settings.limits.parallel
    }

    /// Whether `step` must wait for a `holder` that has the turn in the same tree.
    fn must_take_turns(&self, step: Step, holder: Step) -> bool {
        let (ours, theirs) = (self[step].terms(), self[holder].terms());
        let are_writers = ours.scope().is_some() && theirs.scope().is_some();
        if step == holder {
            false
        } else if self[step].phase == Phase::Accepted {
            theirs.access == Access::Command
        } else if are_writers && (self.is_contending(step) || self.is_contending(holder)) {
            // Entrants work side by side and keep other writers out, so that all start from one tree.
            self[step].parent != self[holder].parent
        } else {
            ours.conflict_with(theirs)
        }
    }

    fn awaits_last_check(&self, step: Step) -> bool {
        self.indexes().needing_checks.contains(&step) && self.last_checks.due_count(self) > 0
    }

    /// A last check waits until something needs it, so that it runs once for many landings. After a
    /// failure in one of several repos, the delivery of the others needs it.
    fn is_premature_last_check(&self, step: Step) -> bool {
        let may_deliver_a_part = self.has_several_branches() && self.blocked().next().is_some();
        self.last_checks.contains(step)
            && !may_deliver_a_part
            && self.indexes().needing_checks.is_empty()
            && self.has_steps_left()
    }

    fn obstacle_to_agents(&self, step: Step, now: Timestamp) -> Option<Obstacle<'_>> {
        if self.budget_is_spent() {
            return Some(Obstacle::Budget);
        }
        let memory_gate = self.find(MEMORY_GATE);
        if memory_gate.is_some_and(|gate| self.indexes().asking.contains(&gate)) {
            return Some(Obstacle::Memory);
        }
        let quota = self.indexes().sleeping.iter().find(|&&(until, sleeper)| {
            until > now
                && matches!(self[sleeper].phase, Phase::Sleeping { quota: true, .. })
                && self[sleeper].provider() == self[step].provider()
        });
        // A step with a fallback starts anyway, hits the quota, and moves to another provider.
        if let Some(&(until, _)) = quota.filter(|_| !self[step].terms().fallback) {
            return Some(Obstacle::Quota(until));
        }
        if self.settings.mode == Mode::Safe && self.live().any(|other| self[other].asks_agents()) {
            return Some(Obstacle::SafeMode);
        }
        self.process.reached_agent_limit.map(Obstacle::Machine)
    }
}
