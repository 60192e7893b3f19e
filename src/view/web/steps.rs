//! A row for each step of a run.

use crate::engine::{State, Step};
use crate::model::{Kind, Outcome, RepoId};
use crate::text::excerpt;
use crate::view::{contest, words};
use jiff::Timestamp;
use serde_json::{Value as Json, json};

/// Finding overlaps takes time in the square of the number of writers.
const MAX_COMPARED: usize = 200;

pub fn rows(state: &State, now: Timestamp) -> Json {
    let steps = state.steps();
    let is_writer = |&step: &Step| {
        state[step].terms().scope().is_some() && state[step].spec.kind != Kind::FanOut
    };
    let writers = steps.iter().copied().filter(is_writer);
    let writers: Vec<Step> = writers.take(MAX_COMPARED).collect();
    let rows = steps.iter().map(|&step| row(state, step, &writers, now));
    rows.collect()
}

fn row(state: &State, step: Step, writers: &[Step], now: Timestamp) -> Json {
    let node = &state[step];
    let terms = state[step].terms();
    let attempts = node.history.attempts.iter().map(|attempt| {
        let (end, outcome) = match &attempt.ended {
            Some((at, outcome)) => (*at, outcome_name(outcome)),
            None => (now, "running"),
        };
        let start = attempt.started.as_millisecond();
        let worked = attempt
            .worked_by(state.clock.at_work_until(now))
            .as_millis() as u64;
        json!({ "start": start, "end": end.as_millisecond(), "worked": worked, "outcome": outcome })
    });
    let note = words::note(state, step, now)
        .or_else(|| terms.description.clone())
        .unwrap_or_default();
    json!({
        "id": node.id(),
        "name": node.spec.item.as_ref().map_or(node.spec.name(), |item| &item.id),
        "parent": node.parent.map(|parent| state[parent].id()),
        "depth": state.ancestors(step).count(),
        "needs": node.needs.iter().map(|&need| state[need].id()).collect::<Json>(),
        "kind": node.spec.kind,
        "status": state.step_status(step),
        "takes_messages": node.spec.kind == Kind::Agent && !node.phase.is_settled(),
        "who": words::who(node),
        "note": excerpt(&note, 600),
        "time": words::elapsed(node, state.clock.at_work_until(now)).map(words::duration).unwrap_or_default(),
        "cost": words::step_cost(state, &node.history.spending),
        "attempts": attempts.collect::<Json>(),
        "criteria": terms.criteria,
        "is_contest": node.is_open_contest(),
        "reason_of_pick": state.winner(step).map(|_| node.round.contest.reason()),
        "entry": state.contest_of(step).map(|_| {
            json!({ "agent": contest::agent(state, step), "result": contest::result(state, step) })
        }),
        "owns": owns(state, step, writers),
    })
}

/// Describes the files that a writer may change, and the siblings that may change them too.
fn owns(state: &State, step: Step, writers: &[Step]) -> Option<Json> {
    let node = &state[step];
    let terms = node.terms();
    let scope = terms.scope().filter(|_| node.spec.kind != Kind::FanOut)?;
    let mut overlaps = Vec::new();
    for &writer in writers.iter().filter(|&&writer| writer != step) {
        let other = &state[writer];
        let is_sibling = node.spec.item.is_some()
            && other.parent == node.parent
            && state.contest_of(step).is_none();
        let theirs = other
            .terms()
            .scope()
            .filter(|_| other.terms().repo == terms.repo);
        if is_sibling && theirs.is_some_and(|theirs| theirs.may_overlap(scope)) {
            overlaps.push(other.id());
        }
    }
    let everything = match &terms.repo {
        RepoId::Named(repo) => [format!("the repo {repo}")],
        RepoId::Project => ["any file".into()],
    };
    let edit = scope.editable().unwrap_or(&everything);
    Some(json!({ "edit": edit, "protect": scope.protect, "overlaps": overlaps }))
}

pub fn outcome_name(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "passed",
        Outcome::Missed { .. } => "missed",
        Outcome::Fault(_) => "fault",
        Outcome::Quota { .. } => "quota",
        Outcome::Failed(_) | Outcome::Unready(_) => "failed",
        Outcome::Interrupted => "interrupted",
    }
}
