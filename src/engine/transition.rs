//! Moves a step from one phase to another.

use super::{Phase, State, Step};
use crate::model::{Access, Kind};
use std::cmp::Reverse;
use std::collections::BTreeSet;

impl State {
    /// The one transition function: it keeps the indexes and the counts true.
    pub(super) fn set_phase(&mut self, step: Step, phase: Phase) {
        self.index(step, false);
        let was_settled = self[step].phase.is_settled();
        self.step_count += usize::from(phase != Phase::Retired);
        self.step_count -= usize::from(self[step].phase != Phase::Retired);
        if phase == Phase::Blocked {
            // An answer to the step's last failure is none to this one.
            self[step].detail_mut().asked = self.records + 1;
        }
        self[step].phase = phase;
        self.index(step, true);

        let node = &self[step];
        let keeps_turn = match node.terms().access {
            Access::Write(_) => {
                matches!(
                    node.phase,
                    Phase::Queued
                        | Phase::Running
                        | Phase::Sleeping { .. }
                        | Phase::Finalist
                        | Phase::Accepted
                ) || (node.phase == Phase::Open && node.spec.kind == Kind::Playbook)
            }
            _ => node.phase == Phase::Running,
        };
        if !keeps_turn {
            self.indexes.holding.remove(&step);
        }

        let settled = self[step].phase.is_settled();
        if settled == was_settled {
            return;
        }
        let recount = |count: &mut usize| {
            *count = if settled {
                count.saturating_sub(1)
            } else {
                *count + 1
            }
        };
        match self[step].parent {
            Some(parent) => recount(&mut self[parent].unsettled_children),
            None => recount(&mut self.unsettled_roots),
        }
        for position in 0..self[step].dependents.len() {
            let dependent = self[step].dependents[position];
            recount(&mut self[dependent].unmet_needs);
            self.release(dependent);
        }
    }

    pub(super) fn index(&mut self, step: Step, present: bool) {
        fn set<T: Ord>(index: &mut BTreeSet<T>, key: T, present: bool) {
            if present {
                index.insert(key);
            } else {
                index.remove(&key);
            }
        }
        let is_reliant = present && self.relies_on_checks(step);
        let node = &self.nodes[step.0];
        let indexes = &mut self.indexes;
        set(&mut indexes.reliant, step, is_reliant);
        match node.phase {
            Phase::Due => set(&mut indexes.due, step, present),
            Phase::Queued if !present => {
                indexes.unopened.remove(&step);
                indexes.queued.remove(&(Reverse(node.priority), step));
            }
            Phase::Queued if node.is_unopened() => _ = indexes.unopened.insert(step),
            Phase::Queued => _ = indexes.queued.insert((Reverse(node.priority), step)),
            Phase::Sleeping { until, .. } => set(&mut indexes.sleeping, (until, step), present),
            Phase::Accepted => set(&mut indexes.accepted, step, present),
            Phase::Asking(_) => set(&mut indexes.asking, step, present),
            Phase::Blocked => set(&mut indexes.blocked, step, present),
            _ => {}
        }
    }

    /// Moves a pending step on, if its needs have ended.
    pub(super) fn release(&mut self, step: Step) {
        let node = &self[step];
        let awaits_parent = |&parent: &Step| {
            self[parent].phase != Phase::Open
                && node.spec.needs.iter().any(|need| need == self[parent].id())
        };
        let is_ready = node.phase == Phase::Pending
            && node.unmet_needs == 0
            && !node.spec.finally
            && !node.parent.as_ref().is_some_and(awaits_parent);
        if !is_ready {
            return;
        }
        let phase = if node.spec.fixed {
            Phase::Queued
        } else {
            Phase::Due
        };
        self.set_phase(step, phase);
    }
}
