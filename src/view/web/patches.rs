//! Views for scripts, each of which holds a step or a run whole, with its diff as a patch.

use super::attempt::{latest_answer, verdict};
use super::html::html;
use super::log::PIECE;
use crate::engine::{State, Step};
use crate::model::{log_name, parts_of};
use crate::store::Run;
use crate::view::report;
use anyhow::Result;
use serde_json::{Value as Json, json};
use std::collections::BTreeSet;

const MAX_DIFF: usize = 2 << 20;

/// `files` are the run's logs.
pub fn step(run: &Run, state: &State, step: Step, files: &BTreeSet<String>) -> Result<Json> {
    let node = &state[step];
    let attempt = |number| {
        let name = |part| log_name(node.id(), step.number(), number, part);
        let part = |(part, log): (&str, &String)| match part {
            "" => run.tail(log, PIECE),
            _ => format!("\n── {part} ──\n{}", run.tail(log, PIECE)),
        };
        let log: String = parts_of(&name(""), files).into_iter().map(part).collect();
        json!({
            "brief": run.tail(&name("brief.md"), PIECE),
            "log": console::strip_ansi_codes(&log).trim(),
        })
    };
    Ok(json!({
        "answer": latest_answer(run, state, step),
        "attempts": (1..=node.attempt_count()).map(attempt).collect::<Json>(),
        "verdicts": node.round.verdicts.iter().map(|ruled| verdict(run, ruled)).collect::<Json>(),
        "diff": clipped(&run.step_diff(state, step)?),
    }))
}

pub fn outcome(run: &Run, state: &State) -> Result<Json> {
    let diff = clipped(&run.diff(state.changes.ledger().iter())?);
    let report = html(&report::markdown(run, state));
    Ok(json!({ "diff": diff, "report": report }))
}

pub fn whole(run: &Run, state: &State) -> Result<Json> {
    let logs = run.logs();
    let steps = state.steps().into_iter();
    let details = steps.map(|one| Ok((state[one].id(), step(run, state, one, &logs)?)));
    Ok(json!({
        "run": super::run::run(run, state),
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
