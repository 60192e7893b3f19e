//! Runs the project's checks on the tree that the work has landed in.

use super::test_review;
use super::verdicts::Verdicts;
use crate::attempt::checks::{Checked, check_work, checked_files};
use crate::attempt::watch::WorkWatch;
use crate::attempt::{Attempt, CommandRunner, StepChanges, dependencies};
use crate::model::{LastCheck, Outcome, Ruling};
use crate::text::some_of;
use anyhow::Result;

pub async fn run(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    changes: &mut StepChanges<'_>,
    known: &LastCheck,
    verdicts: &mut Verdicts,
) -> Result<Outcome> {
    let mut watch = WorkWatch::start(attempt, runner, changes).await?;
    dependencies::install_for_criteria(attempt, runner).await?;
    let needs_results = match checked_files(attempt, runner).await? {
        Some(files) => test_review::is_proof_stale(attempt, runner, changes, &files).await?,
        None => true,
    };
    let Checked {
        verdicts: found,
        passed,
        changed_since_pass,
    } = check_work(
        attempt,
        runner,
        changes,
        verdicts.next_number(),
        needs_results,
    )
    .await?;
    watch.amend(attempt, changes).await?;

    for mut verdict in found {
        verdict.preexisting &= known.excused.contains(&verdict.criterion);
        if verdict.result == Ruling::Failed && !changed_since_pass.is_empty() {
            let paths = some_of(&changed_since_pass);
            verdict.evidence += &format!(". Changed since it passed: {paths}");
        }
        verdicts.0.push(verdict);
    }
    test_review::review(attempt, runner, changes, passed.as_deref(), "", verdicts).await?;
    Ok(if attempt.launcher().is_cancelled() {
        Outcome::Interrupted
    } else if verdicts.has_new_miss() {
        Outcome::Failed(verdicts.failure())
    } else {
        Outcome::Passed
    })
}
