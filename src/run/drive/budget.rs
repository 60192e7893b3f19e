//! Divides what is left of the budget among the attempts that run at once, here or on workers.
//!
//! An agent only reports its cost at its end, so each attempt holds a share while it works. What it
//! leaves goes to later attempts. One that spends its share is interrupted, and asks for another.

use crate::engine::{State, Step};
use crate::process::Launcher;
use crate::run::recorder::Recorder;
use std::cell::RefCell;
use std::collections::HashMap;
use tokio::sync::Notify;

/// Fewer dollars than this are only what rounding has left.
const NOTHING: f64 = 1e-9;

#[derive(Default)]
pub struct Budget {
    /// For each step that holds a share, what the step will have cost once that is spent.
    ceilings: RefCell<HashMap<Step, f64>>,
    returned: Notify,
}

/// A part of the budget that no other attempt gets until this is dropped.
pub struct Share<'a> {
    budget: &'a Budget,
    step: Step,
    pub dollars: f64,
}

impl Budget {
    /// Gives the step's attempt its share, and waits if others hold all that is left. `None` means
    /// that the attempt needs no share. A share is empty if the budget is spent or the wait is cancelled.
    pub async fn share(
        &self,
        recorder: &Recorder,
        step: Step,
        launcher: &Launcher,
    ) -> Option<Share<'_>> {
        loop {
            let budget = recorder.read(|state| {
                let budget = state.settings.limits.budget;
                budget.filter(|_| state[step].asks_agents())
            })?;
            let offer = recorder.read(|state| self.offer(state, step, budget));
            let Some(dollars) = offer.or(launcher.is_cancelled().then_some(0.0)) else {
                tokio::select! {
                    () = self.returned.notified() => {}
                    () = launcher.cancelled() => {}
                }
                continue;
            };
            let ceiling = recorder.read(|state| cost_of(state, step)) + dollars;
            self.ceilings.borrow_mut().insert(step, ceiling);
            return Some(Share {
                budget: self,
                step,
                dollars,
            });
        }
    }

    /// The step's equal part of what nobody has spent or holds. `None` means that it must wait.
    fn offer(&self, state: &State, step: Step, budget: f64) -> Option<f64> {
        let ceilings = self.ceilings.borrow();
        let unspent =
            |(&holder, ceiling): (&Step, &f64)| (ceiling - cost_of(state, holder)).max(0.0);
        let held: f64 = ceilings.iter().map(unspent).sum();
        let free = budget - state.spending.cost.unwrap_or(0.0) - held;
        // An attempt that a worker already has needs nothing more to be collected.
        let is_sent = state[step].pending_remote_attempt().is_some();
        if free < NOTHING && held > 0.0 && !state.budget_is_spent() && !is_sent {
            return None;
        }
        let takers = state.foreseen_attempts().saturating_sub(ceilings.len());
        Some(free.max(0.0) / takers.max(1) as f64)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.budget.ceilings.borrow_mut().remove(&self.step);
        self.budget.returned.notify_waiters();
    }
}

fn cost_of(state: &State, step: Step) -> f64 {
    state[step].history.spending.cost.unwrap_or(0.0)
}
