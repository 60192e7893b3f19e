//! Moves a step from one phase to another, and keeps track of which steps are in which phase.

use super::{Destination, Graph, Indexes};
use crate::engine::step::{Phase, Step};
use crate::model::{Access, Kind, MEMORY_GATE};
use jiff::Timestamp;
use std::cmp::Reverse;
use std::collections::BTreeSet;

impl Graph {
    pub(in crate::engine) fn indexes(&self) -> &Indexes {
        &self.indexes
    }

    /// The steps with an attempt alive.
    pub fn live(&self) -> impl Iterator<Item = Step> {
        self.indexes.live.iter().copied()
    }

    pub(in crate::engine) fn is_live(&self, step: Step) -> bool {
        self.indexes.live.contains(&step)
    }

    /// Whether no attempt is alive.
    pub(in crate::engine) fn is_idle(&self) -> bool {
        self.indexes.live.is_empty()
    }

    /// The steps that have put a question to a person.
    pub fn asking(&self) -> impl Iterator<Item = Step> {
        self.indexes.asking.iter().copied()
    }

    /// The failed steps that hold up the run, and have not asked anyone.
    pub fn blocked(&self) -> impl Iterator<Item = Step> {
        self.indexes.blocked.iter().copied()
    }

    /// The sleeping step that goes on first, and when.
    pub fn wakes_at(&self) -> Option<(Timestamp, Step)> {
        self.indexes.sleeping.first().copied()
    }

    /// How many of the steps that have no parent have not ended.
    pub(in crate::engine) fn unsettled_roots(&self) -> usize {
        self.unsettled_roots
    }

    pub(in crate::engine) fn unsettled_children(&self, step: Step) -> usize {
        self.links[step.0].unsettled_children
    }

    /// Records that an attempt has begun or ended. Gives whether that is a change.
    pub(in crate::engine) fn set_live(&mut self, step: Step, is_live: bool) -> bool {
        set_member(&mut self.indexes.live, step, is_live)
    }

    /// From now on, the steps that conflict with this one wait for it.
    pub(in crate::engine) fn take_turn(&mut self, step: Step) {
        if self[step].terms().access != Access::Read && self[step].spec.kind != Kind::FanOut {
            self.indexes.turn_holders.insert(step);
        }
    }

    /// Every change of phase goes through here, which keeps the indexes and the counts true.
    pub(in crate::engine) fn set_phase(&mut self, step: Step, phase: Phase) {
        self.set_indexed(step, false);
        let was_settled = self[step].phase.is_settled();
        self.step_count += usize::from(phase != Phase::Retired);
        self.step_count -= usize::from(self[step].phase != Phase::Retired);
        self[step].phase = phase;
        self.set_indexed(step, true);
        if !self.keeps_turn(step) {
            self.indexes.turn_holders.remove(&step);
        }

        let is_settled = self[step].phase.is_settled();
        if is_settled == was_settled {
            return;
        }
        let recount = |unsettled: &mut usize| {
            *unsettled = unsettled.saturating_add_signed(if is_settled { -1 } else { 1 });
        };
        match self[step].parent {
            Some(parent) => recount(&mut self.links[parent.0].unsettled_children),
            None => recount(&mut self.unsettled_roots),
        }
        for position in 0..self.dependents(step).len() {
            let dependent = self.dependents(step)[position];
            recount(&mut self.links[dependent.0].unmet_needs);
            self.advance_if_ready(dependent);
        }
    }

    /// Skips those of the `steps`, and of the steps inside them, that have not ended.
    pub(in crate::engine) fn skip_unsettled(&mut self, steps: Vec<Step>, reason: &str) {
        for step in self.with_descendants(steps) {
            if !self[step].phase.is_settled() {
                self.set_phase(step, Phase::Skipped(reason.into()));
            }
        }
    }

    /// Moves a pending step on, if its needs have ended.
    pub(in crate::engine) fn advance_if_ready(&mut self, step: Step) {
        let node = &self[step];
        let awaits_parent = |parent: Step| {
            self[parent].phase != Phase::Open
                && node.spec.needs.iter().any(|need| need == self[parent].id())
        };
        let is_ready = node.phase == Phase::Pending
            && self.links[step.0].unmet_needs == 0
            && !node.spec.finally
            && !node.parent.is_some_and(awaits_parent);
        if is_ready {
            let has_terms = node.spec.fixed;
            self.set_phase(step, if has_terms { Phase::Queued } else { Phase::Due });
        }
    }

    fn keeps_turn(&self, step: Step) -> bool {
        let node = &self[step];
        let is_writer = matches!(node.terms().access, Access::Write(_));
        match node.phase {
            Phase::Running => true,
            Phase::Queued | Phase::Sleeping { .. } | Phase::Finalist | Phase::Accepted => is_writer,
            Phase::Open => is_writer && node.spec.kind == Kind::Playbook,
            _ => false,
        }
    }

    /// Adds the step to the index of its phase, or takes it out.
    pub(super) fn set_indexed(&mut self, step: Step, present: bool) {
        let needs_checks = present && self.would_use_unchecked_work(step);
        let queue_key = (Reverse(self.priority(step)), step);
        let node = &self.nodes[step.0];
        let indexes = &mut self.indexes;
        set_member(&mut indexes.needing_checks, step, needs_checks);
        match node.phase {
            Phase::Due => set_member(&mut indexes.due, step, present),
            Phase::Queued => {
                set_member(&mut indexes.unopened, step, present && node.is_unopened());
                let needs_slot = present && !node.is_unopened();
                set_member(&mut indexes.queued, queue_key, needs_slot)
            }
            Phase::Sleeping { until, .. } => {
                set_member(&mut indexes.sleeping, (until, step), present)
            }
            Phase::Accepted => set_member(&mut indexes.accepted, step, present),
            Phase::Asking(_) => set_member(&mut indexes.asking, step, present),
            Phase::Blocked => set_member(&mut indexes.blocked, step, present),
            _ => false,
        };
    }

    /// Whether the step is a command that is about to use the landed work, or a gate that is about
    /// to show it.
    fn would_use_unchecked_work(&self, step: Step) -> bool {
        let node = &self[step];
        let is_next = matches!(
            (node.spec.kind, &node.phase),
            (Kind::Gate, Phase::Due) | (Kind::Command, Phase::Queued)
        );
        is_next
            && node.id() != MEMORY_GATE
            && matches!(self.destination(step), Destination::Repo(_))
    }
}

/// Gives whether the set has changed.
fn set_member<T: Ord>(set: &mut BTreeSet<T>, key: T, present: bool) -> bool {
    if present {
        set.insert(key)
    } else {
        set.remove(&key)
    }
}
