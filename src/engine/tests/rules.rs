//! What must hold at each event, worked out from the journal and the specs, not from the scheduler's counts.

use crate::engine::{Access, Event, Kind, Mode, Phase, Record, State, Step, choice};

/// `state` is the one just before `event`.
pub fn check(state: &State, journal: &[Record], event: &Event) -> Result<(), String> {
    let (Event::Started { step, .. } | Event::Landing { step, .. }) = event else { return Ok(()) };
    let step = state.find(step).ok_or("the step does not exist")?;
    let broken = |rule: &str, is_broken: bool| if is_broken { Err(rule.to_owned()) } else { Ok(()) };
    let live: Vec<Step> = state.live().collect();
    let beside =
        || live.iter().filter(|&&other| state.place(other) == state.place(step)).map(|&other| state[other].terms());

    let before = upstream(state, step);
    broken("a need has not ended", before.iter().any(|&need| !state[need].phase.is_settled()))?;
    broken("a gate has not been passed", before.iter().any(|&need| is_closed_gate(state, journal, need)))?;
    if matches!(event, Event::Landing { .. }) {
        return broken("a command is running", beside().any(|other| other.access == Access::Command));
    }

    let (terms, limits) = (state[step].terms(), &state.settings.limits);
    broken("the run has been halted", state.halt.is_some())?;
    broken("the step has a live attempt", live.contains(&step))?;
    broken("no slot is free", live.len() >= limits.parallel)?;
    if terms.provider.is_some() {
        let agents = live.iter().filter(|&&other| state[other].terms().provider.is_some()).count();
        broken("safe mode has its one agent", state.settings.mode == Mode::Safe && agents > 0)?;
        broken("the budget is spent", limits.budget.is_some_and(|budget| spent(journal) >= budget))?;
    }
    let collides = beside().any(|other| match (terms.scope(), other.scope()) {
        (Some(ours), Some(theirs)) => !terms.isolated || !other.isolated || ours.may_overlap(theirs),
        (Some(_), None) => !terms.isolated && other.access == Access::Command,
        (None, Some(_)) => !other.isolated && terms.access == Access::Command,
        (None, None) => false,
    });
    broken("another step may touch the same files", collides)
}

/// What the step and the groups around it need, directly or not.
fn upstream(state: &State, step: Step) -> Vec<Step> {
    let around: Vec<Step> = std::iter::once(step).chain(state.ancestors(step)).collect();
    let (mut pending, mut found) = (around.clone(), Vec::new());
    while let Some(next) = pending.pop() {
        for need in state[next].spec.needs.iter().filter_map(|id| state.find(id)) {
            if !found.contains(&need) && !around.contains(&need) {
                found.push(need);
                pending.push(need);
            }
        }
    }
    found
}

/// An approval only covers the work that came before it.
fn is_closed_gate(state: &State, journal: &[Record], gate: Step) -> bool {
    let node = &state[gate];
    if node.spec.kind != Kind::Gate || matches!(node.phase, Phase::Skipped(_)) {
        return false;
    }
    let covered: Vec<&str> = upstream(state, gate).into_iter().map(|step| state[step].id()).collect();
    let last_word = journal.iter().rev().find_map(|record| match &record.event {
        Event::Answered { step, choice, .. } if step == node.id() => Some(choice == choice::APPROVE),
        Event::Started { step, .. } if covered.contains(&step.as_str()) => Some(false),
        _ => None,
    });
    last_word != Some(true)
}

fn spent(journal: &[Record]) -> f64 {
    let cost = |record: &Record| if let Event::Replied { usage, .. } = &record.event { usage.cost } else { None };
    journal.iter().filter_map(cost).sum()
}
