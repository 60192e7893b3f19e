//! One attempt of a step, with its evidence.

use super::html::{html, verbatim};
use super::log;
use crate::engine::{AttemptRecord, State, Step};
use crate::folder::digest;
use crate::model::{Answer, Kind, Verdict, answer_beside, log_name, parts_of};
use crate::store::Run;
use crate::text::dollars;
use anyhow::{Context, Result};
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;

const EVIDENCE_TAIL: u64 = 4 * 1024;

/// `number` is from 1, or 0 for a step that has made no attempt. `files` are the run's logs.
pub fn attempt(
    run: &Run,
    state: &State,
    step: Step,
    number: u32,
    files: &BTreeSet<String>,
) -> Json {
    let node = &state[step];
    let record = record(state, step, number);
    let prefix = log_name(&state.file_stem(step), number, "");
    let logs = parts_of(&prefix, files);
    // This finds the part of the log that holds the evidence, so that the page can link to it.
    let part_of = |log: &Option<String>| {
        let found = logs.iter().find(|(_, name)| Some(*name) == log.as_ref());
        found.map(|(part, _)| *part)
    };
    let describe = |ruled: &Verdict| {
        let mut described = verdict(run, ruled);
        described["log"] = part_of(&ruled.log).into();
        described
    };
    let ended = record.and_then(|record| record.ended.as_ref());
    let failure = ended.and_then(|(_, outcome)| outcome.failure());
    let verdicts = record.iter().flat_map(|record| &record.verdicts);
    let cost = record.and_then(|record| record.cost);
    let own_log = format!("{prefix}log");
    let answer = if number == node.attempt_count() && (record.is_none() || ended.is_some()) {
        latest_answer(run, state, step)
    } else if node.spec.kind == Kind::Agent {
        let file = answer_beside(&own_log);
        let bytes = run.size(&file);
        answer_html(run, Kind::Agent, Some(&Answer { file, bytes }))
    } else {
        String::new()
    };
    json!({
        "answer": answer,
        "brief": run.tail(&format!("{prefix}brief.md"), log::PIECE),
        "logs": logs.iter().map(|(part, _)| *part).collect::<Json>(),
        "verdicts": verdicts.map(describe).collect::<Json>(),
        "worker": record.and_then(|record| record.remote.as_ref()?.worker.as_ref()),
        "cost": cost.filter(|_| !state.header.rehearsal).map(dollars),
        "failure": failure.map(|failure| json!({ "reason": failure.reason, "log": part_of(&failure.log) })),
    })
}

pub(super) fn record(state: &State, step: Step, number: u32) -> Option<&AttemptRecord> {
    state[step]
        .history
        .attempts
        .get(number.checked_sub(1)? as usize)
}

fn verdict(run: &Run, verdict: &Verdict) -> Json {
    let output = verdict.log.as_ref().map(|log| run.tail(log, EVIDENCE_TAIL));
    json!({
        "criterion": verdict.criterion,
        "result": verdict.result,
        "evidence": verdict.evidence,
        "output": console::strip_ansi_codes(&output.unwrap_or_default()),
    })
}

/// Renders the step's latest answer. For a gate, that is the person's choice and note.
fn latest_answer(run: &Run, state: &State, step: Step) -> String {
    let node = &state[step];
    let answered = [&node.round.person.choice, &node.round.person.note];
    let answered: Vec<&str> = answered.into_iter().flatten().map(String::as_str).collect();
    answer_html(run, node.spec.kind, node.round.answer.as_ref()) + &html(&answered.join(": "))
}

fn answer_html(run: &Run, kind: Kind, answer: Option<&Answer>) -> String {
    let text = run
        .text(answer)
        .unwrap_or_else(|error| format!("{error:#}"));
    match serde_json::from_str::<Json>(&text) {
        _ if kind == Kind::Command && !text.is_empty() => verbatim(&text),
        Ok(data) => verbatim(&format!("{data:#}")),
        Err(_) => html(&text),
    }
}

/// Returns a step's current answer for editing, with a digest that detects a later change.
pub fn draft(run: &Run, state: &State, step: Step) -> Result<Json> {
    let answer = state[step].round.answer.as_ref();
    let content = run.read(&answer.context("the step has no answer to edit")?.file)?;
    Ok(json!({ "text": String::from_utf8_lossy(&content), "digest": digest(&content) }))
}
