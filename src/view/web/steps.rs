//! A row for each step of a run, and for each that has worked before a redo dropped it.

use crate::engine::{Phase, State, Step, Totals, steps_of_all_rounds, totals};
use crate::model::{Kind, Outcome, RepoId, StepStatus};
use crate::text::{excerpt, without_colours};
use crate::view::{contest, words};
use jiff::Timestamp;
use serde_json::{Value as Json, json};

/// Finding overlaps takes time in the square of the number of writers.
const MAX_COMPARED: usize = 200;

pub fn rows(state: &State, now: Timestamp) -> Json {
    let is_writer = |&step: &Step| {
        state[step].terms().scope().is_some() && state[step].spec.kind != Kind::FanOut
    };
    let writers = state.steps().into_iter().filter(is_writer);
    let writers: Vec<Step> = writers.take(MAX_COMPARED).collect();
    let totals = totals(state, now);
    let describe = |step: Step| {
        let totals = totals.get(&step).copied().unwrap_or_default();
        row(state, step, totals, &writers, now)
    };
    steps_of_all_rounds(state)
        .into_iter()
        .map(describe)
        .collect()
}

fn row(state: &State, step: Step, totals: Totals, writers: &[Step], now: Timestamp) -> Json {
    let node = &state[step];
    let terms = node.terms();
    let is_dropped = node.phase == Phase::Retired;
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
    let question = node
        .agents_question()
        .filter(|_| node.phase == Phase::Blocked);
    let note = question
        .map(String::from)
        .or_else(|| words::note(state, step, now))
        .or_else(|| terms.description.clone())
        .unwrap_or_default();
    json!({
        "id": node.id(),
        "name": node.spec.item.as_ref().map_or(node.spec.name(), |item| &item.id),
        "parent": node.parent.map(|parent| state[parent].id()),
        "depth": state.ancestors(step).count(),
        "needs": node.needs.iter().map(|&need| state[need].id()).collect::<Json>(),
        "kind": node.spec.kind,
        "status": status(state, step),
        "takes_messages": node.spec.kind == Kind::Agent && !node.phase.is_settled(),
        "who": words::who(node),
        "note": excerpt(&without_colours(&note), 600),
        "worked": totals.worked.map(|worked| worked.as_millis() as u64),
        "at_work": totals.live,
        "cost": words::step_cost(state, totals.cost),
        "attempts": attempts.collect::<Json>(),
        "criteria": terms.criteria,
        "is_contest": node.is_open_contest(),
        "reason_of_pick": state.winner(step).map(|_| node.round.contest.reason()),
        "entry": state.contest_of(step).filter(|_| !is_dropped).map(|_| {
            json!({ "agent": contest::agent(state, step), "result": contest::result(state, step) })
        }),
        "owns": owns(state, step, writers).filter(|_| !is_dropped),
    })
}

/// A failure is a failure whether or not a process waits for the answer, and so is a question.
fn status(state: &State, step: Step) -> &'static str {
    let node = &state[step];
    let is_held_up = matches!(node.phase, Phase::Asking(_) | Phase::Blocked);
    let own = state.step_status(step);
    let shown = match node.phase {
        Phase::Retired => return words::status(state, step),
        _ if is_held_up && node.agents_question().is_some() => StepStatus::Waiting,
        _ if is_held_up && node.round.failure.is_some() => StepStatus::Failed,
        Phase::Open if matches!(own, StepStatus::Failed | StepStatus::Waiting) => {
            let open = node
                .children
                .iter()
                .filter(|&&it| !state[it].phase.is_settled());
            let mut statuses = open.map(|&child| status(state, child));
            match statuses.any(|status| status == StepStatus::Failed.name()) {
                true => StepStatus::Failed,
                false => StepStatus::Waiting,
            }
        }
        _ => own,
    };
    shown.name()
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

fn outcome_name(outcome: &Outcome) -> &'static str {
    match outcome {
        _ if outcome.failure().is_some_and(|it| it.question.is_some()) => "asked",
        Outcome::Passed => "passed",
        Outcome::Missed { .. } => "missed",
        Outcome::Fault(_) => "fault",
        Outcome::Quota { .. } => "quota",
        Outcome::Failed(_) | Outcome::Unready(_) => "failed",
        Outcome::Interrupted => "interrupted",
    }
}
