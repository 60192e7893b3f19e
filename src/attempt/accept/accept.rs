//! The order of the verdicts: flow's own rules, the answer's form, the criteria, the proof,
//! and last the judges, who cost money.

use super::leftovers::Leftovers;
use super::verdicts::Verdicts;
use super::{criteria, judge, last_check, screening, test_review};
use crate::attempt::dependencies::undeclared_packages;
use crate::attempt::{Attempt, StepChanges, Workspace};
use crate::model::{Acceptance, Answer, Measure, Outcome, Report, Work, declared_failure};
use crate::template::{Renderer, extended, value};
use crate::text::some_of;
use anyhow::Result;
use serde_json::{Value as Json, json};

/// Decides whether finished work is accepted, and gives the attempt's report.
pub async fn accept(
    attempt: &Attempt<'_>,
    workspace: &Workspace,
    changes: &mut StepChanges<'_>,
    answer: Option<Answer>,
) -> Result<Report> {
    let mut verdicts = Verdicts::default();
    let outcome = match &attempt.request.work {
        Work::LastCheck(check) => {
            last_check::run(attempt, &workspace.runner, changes, check, &mut verdicts).await?
        }
        _ if workspace.tracked.is_none() && attempt.request.acceptance.is_empty() => {
            Outcome::Passed
        }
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
        Work::Agent(_) if let Some(failure) = declared_failure(&text) => {
            return Ok(Outcome::Failed(failure));
        }
        _ => {}
    }

    check_rules(
        &changes.unchecked_measures,
        request.workspace.is_writer(),
        verdicts,
    );
    if verdicts.has_miss() && attempt.terms().workspace.is_in_place() {
        // A violation outside a worktree is for the user to look at, so no agent is asked to repair
        // it.
        return Ok(Outcome::Failed(verdicts.failure()));
    }
    for evidence in undeclared_packages(attempt, workspace, changes).await? {
        verdicts.add_miss("it declares the packages that it needs", evidence, None);
    }
    let data = read_data(&request.acceptance, &text, verdicts);
    if verdicts.has_miss() {
        return Ok(Outcome::Missed {
            failure: verdicts.failure(),
            own: true,
        });
    }

    let said = match request.work {
        Work::Agent(_) => text.clone(),
        _ => String::new(),
    };
    let names = [
        ("text", text.into()),
        ("data", value(&data)),
        ("changed", value(&json!(changes.changed_paths()))),
    ];
    let context = extended(&workspace.context, names);
    let renderer = Renderer {
        templates: &workspace.templates,
        context: &context,
    };
    let leftovers = Leftovers::watch(attempt, workspace).await?;
    let decided = criteria::decide(attempt, workspace, renderer, changes, verdicts).await;
    let removed = leftovers.remove(attempt, changes).await;
    let passed = decided.and_then(|passed| removed.map(|()| passed))?;
    let (runner, passed) = (&workspace.runner, passed.as_deref());
    test_review::review(attempt, runner, changes, passed, &said, verdicts).await?;
    if attempt.launcher().is_cancelled() {
        return Ok(Outcome::Interrupted);
    }
    // The judges also see work that a person may keep in spite of its misses.
    if verdicts.may_be_kept() {
        let outcome =
            judge::ask_all(attempt, workspace, renderer, changes, answer, verdicts).await?;
        if outcome != Outcome::Passed {
            return Ok(outcome);
        }
    }
    // This comes last, so that work which a person keeps in spite of it has met all the rest.
    let is_flagged = screening::screen(attempt, workspace, changes, verdicts).await?;
    if verdicts.has_miss() {
        return Ok(Outcome::Missed {
            failure: verdicts.failure(),
            own: is_flagged,
        });
    }
    Ok(Outcome::Passed)
}

/// Parses the answer against its schema, and adds a miss if it does not fit. A list for a later
/// fan-out is checked here too, so that its author mends it before any gate shows it.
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
            let criterion = format!("`{}` is a sound list of tasks", wanted.name());
            verdicts.add_miss(&criterion, problem.to_string(), None);
        }
    }
    data
}

/// Adds a miss for each violation of the rules that hold for every step: it must keep to its scope,
/// leave git's state alone, and name its files in UTF-8.
fn check_rules(measures: &[Measure], is_writer: bool, verdicts: &mut Verdicts) {
    for measure in measures {
        if is_writer && !measure.strayed.is_empty() {
            let fate = match measure.strayed_patch {
                Some(_) => "taken out again",
                None => "still in the tree",
            };
            let evidence = format!("out of scope, and {fate}: {}", some_of(&measure.strayed));
            let patch = measure.strayed_patch.clone();
            verdicts.add_miss("it changes only its own files", evidence, patch);
        }
        if let Some(mut meddled) = measure.meddled.clone() {
            if let Some(patch) = &measure.hidden_patch {
                meddled += &format!(", so work is missing from the tree, and is kept in {patch}");
            }
            let rule = "it does not commit, stage, stash or switch branch";
            verdicts.add_miss(rule, meddled, measure.hidden_patch.clone());
        }
        if is_writer && !measure.unsupported.is_empty() {
            let evidence = format!("flow cannot carry {}", some_of(&measure.unsupported));
            verdicts.add_miss("its files have names in UTF-8", evidence, None);
        }
    }
}
