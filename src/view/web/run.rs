//! How a run stands, and what it asks.

use super::html::{html, verbatim};
use super::outline::outline;
use super::question::question;
use super::{offers, steps};
use crate::engine::{State, run_edited_tests};
use crate::model::{Halt, RunStatus};
use crate::store::Run;
use crate::text::excerpt;
use crate::view::markdown::escape;
use crate::view::{branch, ending_without_commands, proof, words};
use jiff::Timestamp;
use serde_json::{Value as Json, json};

/// The most bytes of a task that are sent. The run's folder has all of it.
const MAX_TASK: usize = 20_000;
/// So many bytes of what git or a forge has said are shown with its refusal.
const REFUSAL_TAIL: u64 = 2 * 1024;

pub fn run(run: &Run, state: &State) -> Json {
    let now = Timestamp::now();
    let takes_answers =
        state.process.halt.is_none() && !state.undone && !state.finally.is_closing();
    let open = state.asking().chain(state.blocked());
    let questions = open
        .filter(|_| takes_answers)
        .filter_map(|step| question(run, state, step));
    let task = &state.header.task;
    let evidence = proof::paragraph(state, None).filter(|_| !state.undone);
    let own = [
        ("steps", steps::rows(state, now)),
        ("questions", questions.collect()),
        ("ending", ending(run, state).into()),
        ("evidence", html(&evidence.unwrap_or_default()).into()),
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
                state.reset_count,
                run_edited_tests(state, None).len()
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
    let mut described = outline(run, state);
    for (key, value) in own {
        described[key] = value;
    }
    described
}

/// Says in HTML how the run has ended, with the words of whatever has refused its work.
fn ending(run: &Run, state: &State) -> String {
    let ending = ending_without_commands(run, state).or_else(|| branch::conclusion(state));
    let mut ending = html(&escape(&ending.unwrap_or_default()));
    if let Some(Halt::Refused(failure)) = &state.process.halt
        && let Some(log) = failure.log.as_ref().filter(|_| !state.undone)
    {
        ending += &verbatim(run.tail(log, REFUSAL_TAIL).trim());
    }
    ending
}
