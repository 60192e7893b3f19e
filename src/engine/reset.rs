//! Forgets the results of steps, for a redo or a reload.

use super::{Phase, State, Step};
use crate::model::Kind;

impl State {
    /// Has `starts` and all after them done again. Files that have landed stay.
    pub(super) fn reset(&mut self, starts: Vec<Step>, by_person: bool) {
        let steps = self.downstream(starts);
        for &step in &steps {
            self.clear(step);
            self.set_phase(step, Phase::Pending);
            if by_person {
                self[step].reworks = 0;
            }
        }
        for &step in &steps {
            self.release(step);
        }
    }

    pub(super) fn retire(&mut self, step: Step) {
        self.clear(step);
        self[step].dependents.clear();
        self[step].reworks = 0;
        self.set_phase(step, Phase::Retired);
    }

    pub(super) fn retire_children(&mut self, step: Step) {
        for child in std::mem::take(&mut self[step].children) {
            self.tasks = self
                .tasks
                .saturating_sub(usize::from(self[child].spec.item.is_some()));
            self.retire(child);
        }
        self[step].tidy(|detail| {
            detail.expanded = false;
            detail.given_up = None;
            detail.judged = None;
            detail.unpicked = None;
            if detail.winner.take().is_some() {
                detail.choice = None;
            }
        });
    }

    /// Forgets a step's result. Its attempts, spending and delivered files are history, and stay.
    pub(super) fn clear(&mut self, step: Step) {
        self.retire_children(step);
        self.restoring.retain(|&other| other != step);
        self.resets += 1;
        self.spending.unpriced |= self[step].detail().owes && !self.indexes.live.contains(&step);
        if !self.indexes.live.contains(&step) {
            self.forgo_remote(step);
        }
        let node = &mut self[step];
        node.answer = None;
        node.failure = None;
        node.retries = 0;
        node.verdicts.clear();
        node.tidy(|detail| {
            detail.feedback = None;
            detail.session = None;
            detail.choice = None;
            detail.note = None;
            detail.digest = None;
            detail.is_edited = false;
            detail.unjudged = false;
            detail.is_hindered = false;
            detail.voucher = None;
            detail.kept.clear();
            detail.offences.clear();
            detail.gathered.clear();
        });
        if self[step].spec.kind == Kind::Playbook && self[step].terms().isolated {
            self[step].tidy(|detail| detail.placement = None);
        }
    }
}
