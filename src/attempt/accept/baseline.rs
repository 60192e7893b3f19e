//! Tells a check that the run has broken from one that failed before.

use super::dependencies::release_worktree;
use super::verdicts::Baseline;
use crate::attempt::trees::{TrackedTree, WorktreePurpose, fresh_worktree};
use crate::attempt::{Attempt, CommandRunner, StepChanges, dependencies};
use crate::model::{Change, net};
use crate::process::Exit;
use crate::workspace::blocking;
use anyhow::{Result, ensure};

/// Finds out which of `checks` fail without the run's changes. The caller passes every check up to
/// the last failed one, since a check may need what an earlier one builds. The result is `None` if
/// the checks have just run in a checkout that the run has not changed.
pub async fn baseline(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    changes: &StepChanges<'_>,
    checks: &[String],
) -> Result<Option<Baseline>> {
    let is_unchanged = changes.paths().is_empty() && reversal(attempt, changes).is_empty();
    if is_unchanged && runner.worktree.is_none() {
        return Ok(None);
    }
    let mut baselines = attempt.host.baselines.lock().await;
    let known = baselines.entry(attempt.terms().repo.clone()).or_default();
    if known.fails.len() < checks.len() {
        match run_without_changes(attempt, runner, changes, checks).await {
            Ok(baseline) => *known = baseline,
            Err(_) if attempt.launcher().is_cancelled() => {}
            Err(error) => attempt.warn(format!(
                "cannot tell whether the checks failed before the run: {error:#}"
            ))?,
        }
    }
    Ok(Some(known.clone()))
}

/// The changes that would take the run's work out of the checkout again.
fn reversal(attempt: &Attempt, changes: &StepChanges) -> Vec<Change> {
    let mut made = attempt.run_changes();
    let step = &attempt.request.workspace;
    if attempt.workspaces().group_worktree(step).is_none() {
        made.extend_from_slice(&changes.in_place);
    }
    net(&made).iter().map(Change::reversed).collect()
}

async fn run_without_changes(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    changes: &StepChanges<'_>,
    checks: &[String],
) -> Result<Baseline> {
    let reversal = reversal(attempt, changes);
    let destination = attempt.workspaces().run_destination(attempt.repo()).await?;
    let purpose = match runner.worktree {
        Some(_) => WorktreePurpose::Checks,
        None => WorktreePurpose::ChecksOfCheckout,
    };
    let (worktree, mut fresh) = fresh_worktree(attempt, purpose, destination).await?;
    fresh = blocking(move || fresh.amend(&reversal).map(|()| fresh)).await?;
    dependencies::install_before_work(attempt, &mut fresh).await?;
    let runner = runner.moved_to(attempt, TrackedTree::for_checks(worktree, fresh).await?)?;

    let mut fails = Vec::new();
    for (check, number) in checks.iter().zip(1..) {
        attempt.show_activity(&format!("trying `{check}` without the run's changes"));
        let mut log = attempt.fresh_log(&format!("before-{number}.log"));
        let exit = runner.run(runner.check_job(check), &mut log, None).await?;
        ensure!(exit != Exit::Cancelled, "`{check}` {exit}");
        fails.push(exit != Exit::Code(0));
    }
    let missing_files = runner.missing_ignored_files();
    release_worktree(attempt, runner)?;
    Ok(Baseline {
        fails,
        missing_files,
    })
}
