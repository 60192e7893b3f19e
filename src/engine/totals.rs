//! Every step that has worked in a run, also those that a redo has dropped, with what each has cost.

use super::{Phase, State, Step};
use jiff::Timestamp;
use std::collections::{HashMap, HashSet};
use std::time::Duration;

/// What a step and all the steps inside it have taken, in any round.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    /// This is `None` until a provider reports a cost.
    pub cost: Option<f64>,
    /// This is `None` until an attempt has begun.
    pub worked: Option<Duration>,
    /// How many attempts are alive.
    pub live: usize,
}

/// Gives [`State::steps`], together with the dropped steps that have worked. Those come last in
/// their group.
pub fn steps_of_all_rounds(state: &State) -> Vec<Step> {
    let have_worked = state
        .all_steps()
        .filter(|&it| state[it].attempt_count() > 0);
    let mut dropped: Vec<Step> = have_worked
        .flat_map(|it| state.with_ancestors(it))
        .collect();
    dropped.retain(|&step| state[step].phase == Phase::Retired);
    let mut steps = state.steps();
    if dropped.is_empty() {
        return steps;
    }
    dropped.sort();
    steps.extend(dropped);

    let mut children: HashMap<Option<Step>, Vec<Step>> = HashMap::new();
    let mut seen = HashSet::new();
    for step in steps.into_iter().filter(|&step| seen.insert(step)) {
        children.entry(state[step].parent).or_default().push(step);
    }
    let mut inside = |parent| {
        children
            .remove(&parent)
            .unwrap_or_default()
            .into_iter()
            .rev()
    };
    let mut left: Vec<Step> = inside(None).collect();
    let mut listed = Vec::new();
    while let Some(step) = left.pop() {
        listed.push(step);
        left.extend(inside(Some(step)));
    }
    listed
}

/// Gives the totals of each step that has worked, and of the steps around it.
pub fn totals(state: &State, now: Timestamp) -> HashMap<Step, Totals> {
    let until = state.clock.at_work_until(now);
    let mut all: HashMap<Step, Totals> = HashMap::new();
    for step in state
        .all_steps()
        .filter(|&it| state[it].attempt_count() > 0)
    {
        let history = &state[step].history;
        let spans = history.attempts.iter().map(|it| it.worked_by(until));
        let worked = spans.fold(Duration::ZERO, Duration::saturating_add);
        for level in state.with_ancestors(step) {
            let totals = all.entry(level).or_default();
            if let Some(cost) = history.spending.cost {
                *totals.cost.get_or_insert(0.0) += cost;
            }
            totals.worked = Some(totals.worked.unwrap_or_default().saturating_add(worked));
            totals.live += usize::from(state.is_live(step));
        }
    }
    all
}
