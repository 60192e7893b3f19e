//! Has a fresh agent that can only read pick a contest's winner.

use super::ask_judge::ask_judge;
use super::attempt::Attempt;
use super::workspace::Workspace;
use crate::model::{Event, Judging, Outcome, Report};
use crate::template::{PickBrief, render_pick_brief};
use crate::text::excerpt;
use anyhow::Result;
use serde::Deserialize;

const MAX_REASON: usize = 2000;

#[derive(Deserialize)]
struct Choice {
    pick: String,
    #[serde(default)]
    reason: String,
}

/// `Passed` here means that the judge has answered. An answer that names no entry picks nothing.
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
    attempt
        .folder()
        .write(&attempt.file("brief.md"), brief.as_bytes())?;
    let mut log = attempt.fresh_log("log");
    let choice = match ask_judge(attempt, workspace, &judging.agent, brief, &mut log).await? {
        Ok(choice) => choice,
        Err(outcome) => return Ok(outcome.into()),
    };
    if let Some(Choice { pick, reason }) = choice
        && let Some(entry) = judging
            .entries
            .iter()
            .find(|entry| entry.label == pick.trim())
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
