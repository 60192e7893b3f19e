//! What a person can do to a run now. The page offers nothing else.

use crate::engine::State;
use crate::model::{Halt, Question, RunStatus, choice};
use crate::text::some_of;
use jiff::Timestamp;
use serde_json::{Value as Json, json};
use std::time::Duration;

pub fn offers(state: &State) -> Json {
    let is_live = state.status == RunStatus::Running;
    let is_at_rest = !is_live && !state.undone && !state.header.rehearsal;
    let may_resume = is_at_rest && state.status != RunStatus::Succeeded;
    let mut branches = state.branches.values();
    let has_commit = branches.any(|branch| !branch.commits.is_empty());
    let is_unpublished = state.branches.values().any(|branch| {
        let last = branch.commits.last();
        last.is_some() && (branch.pull_request.is_none() || branch.pushed.as_ref() != last)
    });
    let is_pushed = state
        .branches
        .values()
        .any(|branch| branch.pushed.is_some());
    // After a crash, the last changes are not in the journal yet.
    let may_have_changed = !state.changes.ledger().is_empty()
        || !state.changes.suspected().is_empty()
        || state.status == RunStatus::Interrupted;
    let suspected = state
        .changes
        .suspected()
        .iter()
        .flat_map(|(_, delta)| &delta.changes);
    json!({
        "stop": !state.undone && (is_live || state.status == RunStatus::Paused || state.has_crashed()),
        "resume": may_resume,
        "spent_limit": spent_limit(state, has_agents_ahead(state)).filter(|_| may_resume),
        "undo": is_at_rest && !is_pushed && (has_commit || may_have_changed),
        "suspected": some_of(suspected.map(|change| &change.path)),
        "publish": is_at_rest && state.status == RunStatus::Succeeded && is_unpublished,
        "review": !state.undone && !state.header.rehearsal,
    })
}

/// Names the limit that must be raised, if a resume would otherwise get nowhere.
pub fn spent_limit(state: &State, asks_agents: bool) -> Option<&'static str> {
    let has_no_time = state.time_left(Timestamp::now()) == Some(Duration::ZERO);
    if has_no_time || state.process.halt == Some(Halt::OutOfTime) {
        return Some("timeout");
    }
    (asks_agents && state.budget_is_spent()).then_some("budget")
}

fn has_agents_ahead(state: &State) -> bool {
    let mut nodes = state.steps().into_iter().map(|step| &state[step]);
    nodes.any(|node| node.asks_agents() && !node.phase.is_settled())
}

/// A run that no process drives has nothing to abort, and is stopped as a whole.
pub fn choices<'a>(state: &State, question: &'a Question) -> Vec<&'a str> {
    let is_live = state.status == RunStatus::Running;
    let choices = question.choices.iter().map(String::as_str);
    choices
        .filter(|choice| is_live || ![choice::ABORT, choice::STOP].contains(choice))
        .collect()
}
