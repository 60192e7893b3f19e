//! Runs the project's checks on the tree that the work has landed in.

use super::criteria::check_verdict;
use super::dependencies::{prepare_dependencies, release_worktree};
use super::verdicts::Verdicts;
use super::watch::WorkWatch;
use crate::attempt::{Attempt, CommandRunner, StepChanges};
use crate::model::{LastCheck, Outcome, Ruling};
use crate::text::some_of;
use anyhow::Result;

pub async fn run(
    attempt: &Attempt<'_>,
    in_checkout: &CommandRunner,
    changes: &mut StepChanges<'_>,
    known: &LastCheck,
    verdicts: &mut Verdicts,
) -> Result<Outcome> {
    let mut watch = WorkWatch::start(attempt, in_checkout, changes).await?;
    let elsewhere = prepare_dependencies(attempt, in_checkout, changes).await?;
    watch.amend(attempt, changes).await?;
    let runner = elsewhere.as_ref().unwrap_or(in_checkout);

    for check in &attempt.request.tooling.checks {
        let mut verdict = check_verdict(attempt, runner, check, verdicts.next_number()).await?;
        watch.amend(attempt, changes).await?;
        if verdict.result == Ruling::Failed {
            verdict.preexisting = known.excused.contains(&verdict.criterion);
            if !verdict.preexisting {
                verdict.evidence += " on the tree as it now stands. ";
                verdict.evidence += &possible_causes(known, elsewhere.is_none());
            }
        }
        verdicts.0.push(verdict);
    }
    if let Some(runner) = elsewhere {
        release_worktree(attempt, runner)?;
    }
    conclude(attempt, known, verdicts)
}

/// Gives the outcome of the last check. A miss that the user's own edits may have caused is only a
/// warning, since the run's work was sound.
fn conclude(attempt: &Attempt, known: &LastCheck, verdicts: &Verdicts) -> Result<Outcome> {
    if attempt.launcher().is_cancelled() {
        return Ok(Outcome::Interrupted);
    }
    if !verdicts.has_new_miss() {
        return Ok(Outcome::Passed);
    }
    let failure = verdicts.failure();
    let differences = &known.differences;
    if known.has_failed_before || differences.user.is_empty() || !differences.reader.is_empty() {
        return Ok(Outcome::Failed(failure));
    }
    let log = failure
        .log
        .map(|log| format!(" See {log}."))
        .unwrap_or_default();
    attempt.warn(format!(
        "with your own edits in the tree, the last check is {}.{log}",
        failure.reason
    ))?;
    Ok(Outcome::Passed)
}

/// Words what has changed since the checks last passed, for the evidence of a failed check.
fn possible_causes(known: &LastCheck, is_in_checkout: bool) -> String {
    let differences = &known.differences;
    let lacked = known.lacked.iter().filter(|_| is_in_checkout);
    let lacked = lacked.cloned().collect();
    let causes = [
        ("you have changed", &differences.user),
        ("a reader, or you meanwhile, changed", &differences.reader),
        ("a command, or you meanwhile, changed", &differences.command),
        ("other steps have changed", &differences.run),
        ("only the checkout has the ignored", &lacked),
    ];
    let causes: Vec<String> = causes
        .into_iter()
        .filter(|(_, paths)| !paths.is_empty())
        .map(|(cause, paths)| format!("{cause} {}", some_of(paths)))
        .collect();
    if causes.is_empty() {
        return "Its installed dependencies, its caches or its path may be the cause".into();
    }
    format!("Since it passed, {}", causes.join("; "))
}
