//! Hands a step to the next provider of its role's `fallback`.

use super::{Handover, Phase, State, Step};
use crate::model::{Candidate, Failure, Overrides};
use jiff::Timestamp;

impl State {
    /// `false` if nobody is left to take over. `reset` is when a spent quota lifts.
    pub(super) fn fall_back(
        &mut self,
        step: Step,
        failure: &Failure,
        reset: Option<Timestamp>,
    ) -> bool {
        let Some(fallback) = &failure.fallback else {
            return false;
        };
        let handover = Handover {
            from: fallback.from.clone(),
            to: fallback.to.clone(),
            judge: fallback.judge,
            reason: failure.reason.clone(),
            reset,
        };
        if !fallback.judge {
            self.give_to(step, Some(fallback.to.clone()));
        }
        self[step].detail_mut().handovers.push(handover);
        self[step].retries = 0;
        self.set_phase(step, Phase::Queued);
        true
    }

    /// For a step whose last provider has spent its quota too. Gives the time at which any of them
    /// can work again, and starts the list over if that is an earlier one.
    pub(super) fn earliest_reset(&mut self, step: Step, own: Timestamp) -> Timestamp {
        let handovers = &self[step].detail().handovers;
        match handovers.iter().filter_map(|handover| handover.reset).min() {
            Some(earlier) if earlier < own => {
                self.start_fallbacks_over(step);
                earlier
            }
            _ => own,
        }
    }

    pub(super) fn start_fallbacks_over(&mut self, step: Step) {
        if self[step].detail().stand_in.is_some() {
            self.give_to(step, None);
        }
        self[step].tidy(|detail| detail.handovers.clear());
    }

    /// The user has reloaded the playbook, or named a provider or a model. So every step that is
    /// still to do goes back to the provider that it has now.
    pub(super) fn forget_fallbacks(&mut self) {
        for step in self.history() {
            if !self[step].phase.is_settled() {
                self.start_fallbacks_over(step);
            }
        }
    }

    /// Takes in the `--provider` and `--model` that a resume has been given.
    pub(super) fn heed_overrides(&mut self, given: &Overrides) {
        let earlier = &self.settings.overrides;
        if given.provider == earlier.provider && given.model == earlier.model {
            return;
        }
        self.forget_fallbacks();
        let Some(provider) = &given.provider else {
            return;
        };
        for step in self.history() {
            let node = &mut self[step];
            if !node.phase.is_settled() && node.provider() != Some(provider) {
                node.tidy(|detail| detail.session = None);
            }
        }
    }

    /// One program cannot carry on another's conversation.
    fn give_to(&mut self, step: Step, stand_in: Option<Candidate>) {
        let detail = self[step].detail_mut();
        detail.stand_in = stand_in;
        detail.session = None;
    }
}
