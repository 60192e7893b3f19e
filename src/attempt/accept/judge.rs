//! Criteria in prose, which a fresh agent that can only read decides.

use super::verdicts::Verdicts;
use crate::attempt::conversation::ask_judge;
use crate::attempt::{Attempt, StepChanges, Workspace};
use crate::model::{Answer, DecidedBy, Failure, Judge, Outcome, Proof, Ruling, Verdict};
use crate::template::{JudgeBrief, Renderer, judge_label, render_judge_brief};
use crate::text::excerpt;
use anyhow::Result;
use serde::Deserialize;

/// How often a judge is asked in all, if its verdict cannot be parsed.
const TRIES: usize = 2;
const MAX_REASON: usize = 2000;

#[derive(Deserialize)]
struct Judgement {
    pass: bool,
    #[serde(default)]
    reason: String,
}

/// What all of an attempt's judges look at.
struct JudgeInput<'a> {
    attempt: &'a Attempt<'a>,
    workspace: &'a Workspace,
    /// Renders a judge's statement, which may use the step's answer and changed files.
    renderer: Renderer<'a>,
    /// The file with the step's change, if it has one.
    diff: Option<String>,
    answer: Option<&'a Answer>,
    proof: Option<Proof>,
}

/// Asks each judge in turn. `Passed` only means that each gave a verdict, be it a pass or a miss.
pub async fn ask_all(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    renderer: Renderer<'_>,
    changes: &StepChanges<'_>,
    answer: Option<&Answer>,
    verdicts: &mut Verdicts,
) -> Result<Outcome> {
    let judges = &attempt.request.acceptance.judges;
    if judges.is_empty() {
        return Ok(Outcome::Passed);
    }
    // All statements are rendered first, so that a mistake in the last is found before any judge is
    // paid.
    let statements = judges
        .iter()
        .map(|judge| renderer.prose(&judge.statement))
        .collect::<Result<Vec<_>>>()?;
    let input = JudgeInput {
        attempt,
        workspace,
        renderer,
        diff: save_diff(attempt, changes)?,
        answer,
        proof: verdicts.proof().cloned(),
    };
    for (judge, statement) in judges.iter().zip(statements) {
        let outcome = input.ask(judge, &statement, verdicts).await?;
        if outcome != Outcome::Passed {
            return Ok(outcome);
        }
    }
    Ok(Outcome::Passed)
}

fn save_diff(attempt: &Attempt, changes: &StepChanges) -> Result<Option<String>> {
    let diff = attempt.folder().diff(changes.deltas().iter())?;
    if diff.is_empty() {
        return Ok(None);
    }
    let name = attempt.file_name("diff");
    attempt.folder().write(&name, &diff)?;
    Ok(Some(name))
}

impl JudgeInput<'_> {
    async fn ask(
        &self,
        judge: &Judge,
        statement: &str,
        verdicts: &mut Verdicts,
    ) -> Result<Outcome> {
        let Self {
            attempt, workspace, ..
        } = *self;
        let label = judge_label(self.renderer, judge.description.as_ref(), &judge.statement);
        let mut log = attempt.fresh_log(&format!("judge-{}.log", verdicts.next_number()));
        for asked in 0..TRIES {
            let brief = self.brief(judge, statement, asked > 0)?;
            let judgement =
                match ask_judge(attempt, workspace, &judge.agent, brief, &mut log).await? {
                    Ok(judgement) => judgement,
                    Err(outcome) => return Ok(outcome),
                };
            if let Some(Judgement { pass, reason }) = judgement {
                let ruling = if pass { Ruling::Passed } else { Ruling::Failed };
                let reason = excerpt(&reason, MAX_REASON);
                verdicts
                    .0
                    .push(Verdict::new(label, DecidedBy::Judge, ruling, reason));
                return Ok(Outcome::Passed);
            }
        }
        let reason = "the judge twice gave no readable verdict";
        verdicts.add_miss(&label, reason.into(), log.name_if_used());
        Ok(Outcome::Failed(
            Failure::new(reason).with_log(log.name_if_used()),
        ))
    }

    fn brief(&self, judge: &Judge, statement: &str, again: bool) -> Result<String> {
        let places = self.attempt.places();
        let renderer = self.workspace.renderer();
        let instructions = renderer.prose(&judge.instructions)?;
        let answer = self.answer.filter(|answer| answer.bytes > 0);
        let brief = JudgeBrief {
            step: self.attempt.step(),
            instructions: instructions.trim(),
            statement: statement.trim(),
            diff: places.file(self.diff.as_ref().unwrap_or(&judge.run_diff)),
            answer: answer.map(|answer| places.file(&answer.file)),
            proof: self.proof.as_ref(),
            remarks: crate::template::remarks_json(&judge.remarks, places),
            again,
        };
        render_judge_brief(renderer, &brief)
    }
}
