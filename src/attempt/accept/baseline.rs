//! Tells a check that the run has broken from one that failed before.

use super::baselines::Baseline;
use super::provide::release;
use crate::attempt::attempt::Attempt;
use crate::attempt::dependencies;
use crate::attempt::lease::{Lease, Purpose, fresh_worktree};
use crate::attempt::shell::Shell;
use crate::attempt::step_changes::StepChanges;
use crate::model::{Change, net};
use crate::process::Exit;
use crate::workspace::blocking;
use anyhow::{Result, ensure};

/// `checks` are the project's first few, since one may need what an earlier one builds. `None` if
/// they have just run in a checkout that the run has not changed.
pub async fn baseline(
    attempt: &Attempt<'_>,
    shell: &Shell,
    changes: &StepChanges<'_>,
    checks: &[String],
) -> Result<Option<Baseline>> {
    let is_unchanged = changes.paths().is_empty() && reversal(attempt, changes).is_empty();
    if is_unchanged && shell.worktree.is_none() {
        return Ok(None);
    }
    let mut baselines = attempt.host.baselines.lock().await;
    let known = baselines.entry(attempt.terms().repo.clone()).or_default();
    if known.fails.len() < checks.len() {
        match run_without_changes(attempt, shell, changes, checks).await {
            Ok(baseline) => *known = baseline,
            Err(_) if attempt.launcher().is_cancelled() => {}
            Err(error) => attempt.sink.warn(format!(
                "cannot tell whether the checks failed before the run: {error:#}"
            ))?,
        }
    }
    Ok(Some(known.clone()))
}

/// What takes the run's changes out of the checkout.
fn reversal(attempt: &Attempt, changes: &StepChanges) -> Vec<Change> {
    let mut made = attempt.run_changes();
    if attempt
        .workspaces()
        .group_worktree(&attempt.request.workspace)
        .is_none()
    {
        made.extend_from_slice(&changes.in_place);
    }
    net(&made).iter().map(Change::reversed).collect()
}

async fn run_without_changes(
    attempt: &Attempt<'_>,
    shell: &Shell,
    changes: &StepChanges<'_>,
    checks: &[String],
) -> Result<Baseline> {
    let reversal = reversal(attempt, changes);
    let home = attempt.workspaces().home(attempt.repo()).await?;
    let purpose = if shell.worktree.is_some() {
        Purpose::Checks
    } else {
        Purpose::ChecksOfCheckout
    };
    let (worktree, mut fresh) = fresh_worktree(attempt, purpose, home).await?;
    fresh = blocking(move || fresh.amend(&reversal).map(|()| fresh)).await?;
    dependencies::install_before_work(attempt, &mut fresh).await?;
    let shell = shell.moved_to(attempt, Lease::for_checks(worktree, fresh).await?)?;

    let mut fails = Vec::new();
    for (check, number) in checks.iter().zip(1..) {
        attempt.say(&format!("trying `{check}` without the run's changes"));
        let mut log = attempt.fresh_log(&format!("before-{number}.log"));
        let exit = shell.run(shell.check_job(check), &mut log, None).await?;
        ensure!(exit != Exit::Cancelled, "`{check}` {exit}");
        fails.push(exit != Exit::Code(0));
    }
    let lacks = shell.lacks();
    release(attempt, shell)?;
    Ok(Baseline { fails, lacks })
}
