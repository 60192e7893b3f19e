//! Has a judge, a fresh agent that can only read, pick the winner of a contest.

use super::conversation::ask_judge;
use super::{Attempt, Workspace};
use crate::model::{Event, Judging, Outcome, Report};
use crate::template::{PickBrief, render_pick_brief};
use crate::text::excerpt;
use anyhow::Result;
use serde::Deserialize;

const MAX_REASON: usize = 2000;

#[derive(Deserialize)]
struct PickAnswer {
    pick: String,
    #[serde(default)]
    reason: String,
}

/// Asks the judge and records its pick. `Passed` only means that the judge has answered: an answer
/// that names no entry picks nothing.
pub async fn judge(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    judging: &Judging,
) -> Result<Report> {
    let renderer = workspace.renderer();
    let entries = judging.entries.iter();
    let brief = PickBrief {
        step: attempt.step(),
        instructions: renderer.prose(&judging.instructions)?.trim().into(),
        standard: renderer.prose(&judging.standard)?.trim().into(),
        entries: entries
            .map(|entry| (entry.label.as_str(), attempt.places().file(&entry.file)))
            .collect(),
    };
    let brief = render_pick_brief(renderer, &brief)?;
    attempt.save_brief(&brief)?;
    let mut log = attempt.fresh_log("log");
    let choice = match ask_judge(attempt, workspace, &judging.agent, brief, &mut log).await? {
        Ok(choice) => choice,
        Err(outcome) => return Ok(outcome.into()),
    };
    let mut entries = judging.entries.iter();
    if let Some(PickAnswer { pick, reason }) = choice
        && let Some(entry) = entries.find(|entry| entry.label == pick.trim())
    {
        let said = excerpt(&reason, MAX_REASON);
        attempt.sink.record(Event::Picked {
            step: attempt.step().into(),
            winner: entry.step.clone(),
            reason: format!("the judge picked it as entry {}: {said}", entry.label),
        })?;
    }
    Ok(Outcome::Passed.into())
}
