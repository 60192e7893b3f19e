//! How a run stands, and what it asks.

use super::html::html;
use super::{inbox, offers, steps};
use crate::engine::editable;
use crate::engine::{State, Step};
use crate::model::RunStatus;
use crate::store::Run;
use crate::text::excerpt;
use crate::view::{branch, ending, question, words};
use jiff::Timestamp;
use serde_json::{Value as Json, json};

/// The most bytes of a task that are sent. The run's folder has all of it.
const MAX_TASK: usize = 20_000;

pub fn run(run: &Run, state: &State) -> Json {
    let now = Timestamp::now();
    let takes_answers =
        state.process.halt.is_none() && !state.undone && !state.finally.is_closing();
    let open = state.asking().chain(state.blocked());
    let questions = open
        .filter(|_| takes_answers)
        .filter_map(|step| ask(run, state, step));
    let task = &state.header.task;
    let ending = ending(run, state).or_else(|| branch::conclusion(state));
    let own = [
        ("steps", steps::rows(state, now)),
        ("questions", questions.collect()),
        ("ending", html(&ending.unwrap_or_default()).into()),
        ("offers", offers::offers(state)),
        (
            "whole_task",
            task[..task.floor_char_boundary(MAX_TASK)].into(),
        ),
        ("progress", json!(words::step_count(state))),
        ("seconds", state.worked_by(now).as_secs_f64().into()),
        ("now", now.as_millisecond().into()),
        ("is_live", (state.status == RunStatus::Running).into()),
        ("is_scripted", state.header.rehearsal.into()),
        ("is_counting_down", state.wakes_at().is_some().into()),
        ("records", state.records.into()),
        (
            "revision",
            json!([
                state.changes.measure_count(),
                state.changes.ledger().len(),
                state.branches.committed().len(),
                state.status == RunStatus::Succeeded,
                state.reset_count
            ]),
        ),
        (
            "warnings",
            state
                .warnings
                .iter()
                .map(|text| excerpt(text, 600))
                .collect(),
        ),
    ];
    let mut described = inbox::outline(run, state);
    for (key, value) in own {
        described[key] = value;
    }
    described
}

fn ask(run: &Run, state: &State, step: Step) -> Option<Json> {
    let node = &state[step];
    let question = state.question(step)?;
    let grounds = html(&question::background(run, state, step, &question));
    let editable = editable::offered(state, step).filter(|_| node.round.failure.is_none());
    Some(json!({
        "step": node.id(),
        "asked": node.history.question.record,
        "text": question.text,
        "choices": offers::choices(state, &question),
        "grounds": grounds,
        "is_failure": node.round.failure.is_some() && node.agents_question().is_none(),
        "editable": editable.map(|step| state[step].id()).collect::<Json>(),
    }))
}
