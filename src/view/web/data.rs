//! What the page is told. types.d.ts describes it from the other side.

use super::html::html;
use crate::engine::{State, Step};
use crate::model::{Kind, Outcome, Verdict, log_name, parts_of};
use crate::store::Run;
use crate::text::excerpt;
use crate::view::{ending, question, report, words};
use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value as Json, json};

const LOG_TAIL: u64 = 128 * 1024;
const EVIDENCE_TAIL: u64 = 4 * 1024;
const MAX_DIFF: usize = 2 << 20;
/// Finding overlaps takes time in the square of the number of writers.
const MAX_COMPARED: usize = 200;

pub fn listed(run: &Run) -> Json {
    match run.state() {
        Ok(state) => outline(run, &state),
        Err(error) => {
            json!({
                "id": run.id,
                "status": "unreadable",
                "playbook": "",
                "task": format!("{error:#}"),
                "totals": "",
            })
        }
    }
}

fn outline(run: &Run, state: &State) -> Json {
    let status = if state.undone {
        "undone"
    } else {
        state.status.name()
    };
    let totals = words::totals(state, Timestamp::now()).join(" · ");
    json!({
        "id": run.id,
        "status": status,
        "playbook": state.header.playbook,
        "task": excerpt(&state.header.task, 200),
        "totals": totals,
    })
}

pub fn run(run: &Run, state: &State) -> Json {
    let steps = state.steps();
    let now = Timestamp::now();
    let is_writer = |&step: &Step| {
        state[step].terms().scope().is_some() && state[step].spec.kind != Kind::FanOut
    };
    let writers: Vec<Step> = steps
        .iter()
        .copied()
        .filter(is_writer)
        .take(MAX_COMPARED)
        .collect();
    let ask = |step: Step| {
        let node = &state[step];
        let question = state.question(step)?;
        let grounds = html(&question::grounds(run, state, step, &question));
        Some(json!({
            "step": node.id(),
            "asked": node.detail().asked,
            "text": question.text,
            "choices": question.choices,
            "grounds": grounds,
        }))
    };
    let takes_answers = state.halt.is_none() && !state.undone;
    let mut described = outline(run, state);
    described["steps"] = steps
        .iter()
        .map(|&step| row(state, step, &writers, now))
        .collect();
    described["questions"] = state
        .asking()
        .chain(state.blocked())
        .filter(|_| takes_answers)
        .filter_map(ask)
        .collect();
    described["ending"] = html(&ending(run, state).unwrap_or_default()).into();
    described
}

fn row(state: &State, step: Step, writers: &[Step], now: Timestamp) -> Json {
    let node = &state[step];
    let terms = state[step].terms();
    let attempts = node.attempts.iter().map(|attempt| {
        let (end, outcome) = match &attempt.ended {
            Some((at, outcome)) => (*at, outcome_name(outcome)),
            None => (now, "running"),
        };
        let start = attempt.started.as_millisecond();
        json!({ "start": start, "end": end.as_millisecond(), "outcome": outcome })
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
        "status": state.step_status(step),
        "who": words::who(node),
        "note": excerpt(&note, 600),
        "time": words::elapsed(node, now).map(words::duration).unwrap_or_default(),
        "cost": words::step_cost(state, &node.spending),
        "attempts": attempts.collect::<Json>(),
        "criteria": terms.criteria,
        "owns": owns(state, step, writers),
    })
}

/// The files that a writer may change, and the others of its fan-out that may change them too.
fn owns(state: &State, step: Step, writers: &[Step]) -> Option<Json> {
    let node = &state[step];
    let terms = node.terms();
    let scope = terms.scope().filter(|_| node.spec.kind != Kind::FanOut)?;
    let mut overlaps = Vec::new();
    for &writer in writers.iter().filter(|&&writer| writer != step) {
        let other = &state[writer];
        let is_sibling = node.spec.item.is_some() && other.parent == node.parent;
        let theirs = other
            .terms()
            .scope()
            .filter(|_| other.terms().repo == terms.repo);
        if is_sibling && theirs.is_some_and(|theirs| theirs.may_overlap(scope)) {
            overlaps.push(other.id());
        }
    }
    let everything = match &terms.repo {
        Some(repo) => [format!("the repo {repo}")],
        None => ["any file".into()],
    };
    let edit = scope.editable().unwrap_or(&everything);
    Some(json!({ "edit": edit, "protect": scope.protect, "overlaps": overlaps }))
}

fn outcome_name(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "passed",
        Outcome::Missed { .. } => "missed",
        Outcome::Fault(_) => "fault",
        Outcome::Quota { .. } => "quota",
        Outcome::Failed(_) | Outcome::Unready(_) => "failed",
        Outcome::Interrupted => "interrupted",
    }
}

pub fn detail(
    run: &Run,
    state: &State,
    step: Step,
    files: &std::collections::BTreeSet<String>,
) -> Result<Json> {
    let node = &state[step];
    let plain = |log: &str, limit| console::strip_ansi_codes(&run.tail(log, limit)).into_owned();
    let attempt = |number| {
        let name = |part| log_name(node.id(), step.number(), number, part);
        let part = |(part, log): (&str, &String)| {
            if part.is_empty() {
                plain(log, LOG_TAIL)
            } else {
                format!("\n── {part} ──\n{}", plain(log, LOG_TAIL))
            }
        };
        let log: String = parts_of(&name(""), files).into_iter().map(part).collect();
        json!({ "brief": run.tail(&name("brief.md"), LOG_TAIL), "log": log.trim() })
    };
    let verdict = |verdict: &Verdict| {
        let output = verdict.log.as_ref().map(|log| plain(log, EVIDENCE_TAIL));
        json!({
            "criterion": verdict.criterion,
            "result": verdict.result,
            "evidence": verdict.evidence,
            "output": output.unwrap_or_default(),
        })
    };
    let text = run
        .text(node.answer.as_ref())
        .unwrap_or_else(|error| format!("{error:#}"));
    let is_code =
        !text.is_empty() && (node.spec.kind == Kind::Command || text.starts_with(['{', '[']));
    let text = if is_code {
        textwrap::indent(&console::strip_ansi_codes(&text), "    ")
    } else {
        text
    };
    let answered = [&node.detail().choice, &node.detail().note]
        .into_iter()
        .flatten()
        .cloned()
        .collect::<Vec<_>>()
        .join(": ");
    Ok(json!({
        "answer": html(&(text + &answered)),
        "attempts": (1..=node.attempt_count()).map(attempt).collect::<Json>(),
        "verdicts": node.verdicts.iter().map(verdict).collect::<Json>(),
        "diff": clipped(&run.step_diff(state, step)?),
    }))
}

pub fn outcome(run: &Run, state: &State) -> Result<Json> {
    let diff = clipped(&run.diff(state.ledger.iter())?);
    let report = html(&report::markdown(run, state));
    Ok(json!({ "diff": diff, "report": report }))
}

pub fn whole(run: &Run, state: &State) -> Result<Json> {
    let logs = run.logs();
    let details = state
        .steps()
        .into_iter()
        .map(|step| Ok((state[step].id(), detail(run, state, step, &logs)?)));
    Ok(json!({
        "run": self::run(run, state),
        "outcome": outcome(run, state)?,
        "details": details.collect::<Result<Json>>()?,
    }))
}

fn clipped(patch: &[u8]) -> String {
    let rest = if patch.len() > MAX_DIFF {
        "\n@@ `flow diff` has the rest"
    } else {
        ""
    };
    String::from_utf8_lossy(&patch[..patch.len().min(MAX_DIFF)]).into_owned() + rest
}
