//! How far a step's failure reaches: to a person, to the whole run, or to the `playbook` step
//! around it.

use super::{Phase, State, Step};
use crate::model::{Failure, Halt, Kind, OnFailure};

impl State {
    pub(super) fn fail(&mut self, step: Step, failure: Failure) {
        if self.ask_instead(step, &failure) {
            return;
        }
        let reason = format!("{} failed: {}", self[step].id(), failure.reason);
        self[step].failure = Some(Box::new(failure));
        let deciding = self.deciding(step);
        match self.on_failure(deciding) {
            // To go on would be to pass a gate that nobody has answered.
            OnFailure::Continue if self.has_gate_ahead(step) => {
                self.set_phase(step, Phase::Blocked)
            }
            OnFailure::Continue if deciding == step => self.settle(step, Phase::Tolerated),
            OnFailure::Continue => {
                self.set_phase(step, Phase::Tolerated);
                self.give_up(deciding, step, Failure::new(reason));
            }
            OnFailure::Abort => {
                self.abort(step);
                self.set_phase(step, Phase::Blocked);
            }
            OnFailure::Ask => self.set_phase(step, Phase::Blocked),
        }
    }

    /// An entrant that fails has only lost.
    fn on_failure(&self, step: Step) -> OnFailure {
        if self.is_contending(step) {
            return OnFailure::Continue;
        }
        self[step].terms().on_failure
    }

    /// A `playbook` step that says what to do on failure says it for the steps inside it.
    fn deciding(&self, step: Step) -> Step {
        let on_failure = |step: Step| self.on_failure(step);
        if on_failure(step) == OnFailure::Continue {
            return step;
        }
        let mut playbooks = self
            .ancestors(step)
            .filter(|&group| self[group].spec.kind == Kind::Playbook);
        let entrant = self
            .ancestors(step)
            .find(|&group| self.is_contending(group));
        let says = playbooks.find(|&group| on_failure(group) != OnFailure::Ask);
        // No entrant may end the run.
        let says =
            says.filter(|&group| entrant.is_none() || on_failure(group) == OnFailure::Continue);
        says.or(entrant).unwrap_or(step)
    }

    /// Skips the rest of `group`, but for its gates. It fails once they have been answered.
    fn give_up(&mut self, group: Step, culprit: Step, failure: Failure) {
        self.skip_to_gates(group, &format!("{} failed", self[culprit].id()));
        if self[group].unsettled_children == 0 {
            return self.fail(group, failure);
        }
        self[group].detail_mut().given_up = Some(failure);
    }

    pub(super) fn skip_to_gates(&mut self, group: Step, reason: &str) {
        for step in self.with_descendants(self[group].children.clone()) {
            let node = &self[step];
            if node.spec.gated
                && node.spec.kind == Kind::Gate
                && matches!(node.phase, Phase::Asking(_))
            {
                // Its question was about work that is now dropped, so it is put anew.
                let phase = if node.failure.is_some() {
                    Phase::Blocked
                } else {
                    Phase::Due
                };
                self.set_phase(step, phase);
            } else if !node.phase.is_settled() && !self.has_gate_ahead(step) {
                self.set_phase(step, Phase::Skipped(reason.into()));
            }
        }
    }

    /// Whether the step is a gate that is still to be passed, or has one inside it.
    pub(super) fn has_gate_ahead(&self, step: Step) -> bool {
        let node = &self[step];
        match node.phase {
            _ if !node.spec.gated || node.phase.is_settled() => false,
            Phase::Open => node
                .children
                .iter()
                .any(|&child| self.has_gate_ahead(child)),
            // Work is only accepted after its gates, even if a collision has since dropped them.
            Phase::Accepted => false,
            _ => !node.detail().expanded,
        }
    }

    /// The failure for which the step, or a `playbook` step around it, has been given up.
    pub fn given_up(&self, step: Step) -> Option<&Failure> {
        std::iter::once(step)
            .chain(self.ancestors(step))
            .find_map(|group| self[group].detail().given_up.as_ref())
    }

    pub(super) fn abort(&mut self, step: Step) {
        let reason = Halt::Aborted(self[step].id().into());
        self.halt.get_or_insert(reason);
    }
}
