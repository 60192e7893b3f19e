//! One attempt of a step, with its evidence.

use super::answer::{self, whole};
use super::html::plain;
use crate::engine::{State, Step};
use crate::folder::digest;
use crate::model::{TestFailures, Verdict, log_name, parts_of};
use crate::store::Run;
use crate::text::{dollars, excerpt};
use anyhow::{Context, Result};
use serde_json::{Value as Json, json};
use std::collections::{BTreeSet, HashMap};

const EVIDENCE_TAIL: u64 = 4 * 1024;

/// `number` is from 1, or 0 for a step that has made no attempt. `files` are the run's logs.
pub fn attempt(
    run: &Run,
    state: &State,
    step: Step,
    number: u32,
    files: &BTreeSet<String>,
) -> Json {
    let record = state[step].history.attempt(number);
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
    let (answer, exact_answer) = answer::of_attempt(run, state, step, number);
    json!({
        "answer": answer,
        "exact_answer": exact_answer,
        "logs": logs.iter().map(|(part, _)| *part).collect::<Json>(),
        "verdicts": verdicts.map(describe).collect::<Json>(),
        "worker": record.and_then(|record| record.remote.as_ref()?.worker.as_ref()),
        "cost": cost.filter(|_| !state.header.rehearsal).map(dollars),
        "failure": failure.map(|failure| json!({ "reason": failure.reason, "log": part_of(&failure.log) })),
    })
}

fn verdict(run: &Run, verdict: &Verdict) -> Json {
    let output = verdict.log.as_ref().map(|log| run.tail(log, EVIDENCE_TAIL));
    json!({
        "criterion": verdict.criterion,
        "result": verdict.result,
        "evidence": verdict.evidence,
        "output": plain(&output.unwrap_or_default()),
        "failures": failures(run, verdict),
    })
}

/// Lists the failed tests by their kind, each with its message if the attempt has kept that.
fn failures(run: &Run, verdict: &Verdict) -> Json {
    let saved = verdict.failed_tests.as_ref();
    let saved = saved
        .map(|file| plain(&whole(run, file)))
        .unwrap_or_default();
    // In that file, each name is followed by its message, indented.
    let mut messages: HashMap<String, String> = HashMap::new();
    let mut name = String::new();
    for line in saved.lines() {
        match line.strip_prefix("  ").or(line.is_empty().then_some("")) {
            Some(text) => messages
                .entry(name.clone())
                .or_default()
                .extend([text, "\n"]),
            None => name = excerpt(line, TestFailures::LONGEST_NAME),
        }
    }
    let describe = |failures: &TestFailures| {
        let test = |name: &String| json!({ "name": name, "message": messages.get(name).map(|it| it.trim_end()) });
        let tests: Json = failures.names.iter().map(test).collect();
        json!({ "kind": failures.kind, "count": failures.count, "tests": tests })
    };
    verdict.failures.iter().map(describe).collect()
}

/// Gives the whole prompt that the attempt's agent got.
pub fn brief(run: &Run, state: &State, step: Step, number: u32) -> Json {
    whole(run, &log_name(&state.file_stem(step), number, "brief.md")).into()
}

/// Returns a step's current answer for editing, with a digest that detects a later change.
pub fn draft(run: &Run, state: &State, step: Step) -> Result<Json> {
    let answer = state[step].round.answer.as_ref();
    let content = run.read(&answer.context("the step has no answer to edit")?.file)?;
    Ok(json!({ "text": String::from_utf8_lossy(&content), "digest": digest(&content) }))
}
