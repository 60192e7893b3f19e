//! Adds to the verdicts what the run has done to the project's tests.

use super::verdicts::Verdicts;
use crate::attempt::checks::Passed;
use crate::attempt::proof::{RunChange, prove};
use crate::attempt::{Attempt, CommandRunner, StepChanges};
use crate::model::{Verdict, Work};
use crate::workspace::Content;
use anyhow::Result;

/// Call this once the project's checks have run. `answer` is the agent's, and may hold declarations.
pub async fn review(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    changes: &StepChanges<'_>,
    passed: Option<&Passed>,
    answer: &str,
    verdicts: &mut Verdicts,
) -> Result<()> {
    let request = attempt.request;
    let has_checked = |verdict: &Verdict| verdict.content.is_some();
    let is_wanted = request.acceptance.tests.is_some() || verdicts.0.iter().any(has_checked);
    if !is_wanted || verdicts.has_new_miss() || attempt.launcher().is_cancelled() {
        return Ok(());
    }
    let files = passed.map(|passed| passed.files.clone());
    let change = RunChange::gather(attempt, runner, changes, files).await?;
    if let Some(verdict) = verdicts.0.iter_mut().find(|verdict| has_checked(verdict)) {
        verdict.edited_tests = change.edited_tests(attempt).await?;
    }
    let is_proved = matches!(&request.work, Work::LastCheck(it) if it.has_proved(&change.about));
    if let Some(criterion) = request.acceptance.tests.as_ref().filter(|_| !is_proved) {
        let verdict = Box::pin(prove(attempt, runner, criterion, change, passed, answer));
        verdicts.0.push(verdict.await);
    }
    Ok(())
}

/// Whether the attempt is a last check, and the work, which has `files`, has changed since it was proved.
pub async fn is_proof_stale(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    changes: &StepChanges<'_>,
    files: &Content,
) -> Result<bool> {
    match &attempt.request.work {
        Work::LastCheck(check) if check.proved.is_some() => {
            let change = RunChange::gather(attempt, runner, changes, Some(files.digest())).await?;
            Ok(!check.has_proved(&change.about))
        }
        _ => Ok(false),
    }
}
