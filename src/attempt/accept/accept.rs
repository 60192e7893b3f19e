//! The order of the verdicts: conduct, the answer's form, the criteria, and last the judges, who
//! cost money.

use super::verdicts::Verdicts;
use super::{conduct, criteria, judge, last_check};
use crate::attempt::attempt::Attempt;
use crate::attempt::step_changes::StepChanges;
use crate::attempt::workspace::Workspace;
use crate::model::{Acceptance, Answer, Failure, Outcome, Report, Work, declared_failure};
use crate::template::{Renderer, extended, value};
use anyhow::Result;
use serde_json::{Value as Json, json};

pub async fn accept(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    changes: &mut StepChanges<'_>,
    answer: Option<Answer>,
) -> Result<Report> {
    let mut verdicts = Verdicts::default();
    let outcome = match &attempt.request.work {
        Work::LastCheck(check) => {
            last_check::run(attempt, &workspace.shell, changes, check, &mut verdicts).await?
        }
        _ if workspace.lease.is_none() && attempt.request.acceptance.is_empty() => Outcome::Passed,
        _ => decide(attempt, workspace, changes, answer.as_ref(), &mut verdicts).await?,
    };
    Ok(Report {
        outcome,
        answer,
        verdicts: verdicts.0,
        breakdown: None,
    })
}

async fn decide(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    changes: &mut StepChanges<'_>,
    answer: Option<&Answer>,
    verdicts: &mut Verdicts,
) -> Result<Outcome> {
    let request = attempt.request;
    let mut text = attempt.folder().text(answer)?;
    match request.work {
        Work::Command { .. } if text.ends_with('\n') => text.truncate(text.len() - 1),
        Work::Agent(_) if let Some(reason) = declared_failure(&text) => {
            return Ok(Outcome::Failed(Failure::new(reason)));
        }
        _ => {}
    }

    conduct::check(&changes.unanswered, request.workspace.is_writer(), verdicts);
    if verdicts.has_miss() && !attempt.terms().isolated {
        // What happened in the user's tree is theirs to look at, and no agent's to repair.
        return Ok(Outcome::Failed(verdicts.failure()));
    }
    let data = read_data(&request.acceptance, &text, verdicts);
    if verdicts.has_miss() {
        return Ok(Outcome::Missed {
            failure: verdicts.failure(),
            own: true,
        });
    }

    let names = [
        ("text", text.into()),
        ("data", value(&data)),
        ("changed", value(&json!(changes.paths()))),
    ];
    let context = extended(&workspace.context, names);
    let renderer = Renderer {
        templates: &workspace.templates,
        context: &context,
    };
    criteria::decide(attempt, workspace, renderer, changes, verdicts).await?;
    if attempt.launcher().is_cancelled() {
        return Ok(Outcome::Interrupted);
    }
    // A person may keep work that only misses checks which failed before, so that is judged too.
    if !verdicts.has_new_miss() {
        let outcome =
            judge::ask_all(attempt, workspace, renderer, changes, answer, verdicts).await?;
        if outcome != Outcome::Passed {
            return Ok(outcome);
        }
    }
    if verdicts.has_miss() {
        return Ok(Outcome::Missed {
            failure: verdicts.failure(),
            own: false,
        });
    }
    Ok(Outcome::Passed)
}

/// A fan-out's list is checked here, where it is written, before any gate shows it.
fn read_data(acceptance: &Acceptance, text: &str, verdicts: &mut Verdicts) -> Json {
    let data = match acceptance.schema.as_ref().map(|schema| schema.read(text)) {
        Some(Ok(data)) => data,
        Some(Err(misfit)) => {
            verdicts.add_miss("the answer fits its schema", misfit, None);
            json!({})
        }
        None => json!({}),
    };
    if verdicts.has_miss() {
        return data;
    }
    for wanted in &acceptance.lists {
        if let Some(problem) = wanted.problem(&data) {
            verdicts.add_miss(
                &format!("`{}` is a sound list of tasks", wanted.name()),
                problem.to_string(),
                None,
            );
        }
    }
    data
}
