//! Makes sure that criteria run with the dependencies that the work needs.

use super::watch::lock_files;
use crate::attempt::dependencies::{self, changed_manifests};
use crate::attempt::trees::{TrackedTree, WorktreePurpose, fresh_worktree};
use crate::attempt::{Attempt, CommandRunner, StepChanges};
use crate::model::{Change, Work};
use crate::text::one_after_another;
use crate::workspace::{CancelFlag, FileWatch, Landing, Tree, blocking};
use anyhow::Result;
use std::rc::Rc;

/// Installs changed dependencies where flow is allowed to. If the checkout lacks some that flow may
/// not install there, or the run is sandboxed, this gives a runner for the project's checks in a
/// separate worktree. Pass that runner to [`release_worktree`] afterwards.
pub async fn prepare_dependencies(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    changes: &StepChanges<'_>,
) -> Result<Option<CommandRunner>> {
    if let Some(worktree) = &runner.worktree {
        dependencies::install_if_changed(attempt, worktree).await?;
        return Ok(None);
    }
    let has_checks = attempt.terms().checks || matches!(attempt.request.work, Work::LastCheck(_));
    if has_checks && attempt.is_confined() {
        return runner_in_fresh_worktree(attempt, runner).await.map(Some);
    }
    let tooling = &attempt.request.tooling;
    if tooling.install.is_empty()
        || !(tooling.install_is_configured || may_lack_some(attempt, changes))
    {
        return Ok(None);
    }
    let workspaces = attempt.workspaces();
    let checkout = attempt.checkout().await?;
    let status =
        dependencies::install_status(attempt, workspaces.snapshot_of(checkout.clone()).await?)
            .await?;
    if !status.is_some_and(|status| status.is_stale()) {
        return Ok(None);
    }
    if tooling.install_is_configured {
        dependencies::install_in_checkout(attempt, &runner.launcher).await?;
        return Ok(None);
    }
    install_in_worktree(attempt, runner, changes, checkout).await
}

/// Adds a worktree in which only checks ran to the spares, for whoever needs one next.
pub fn release_worktree(attempt: &Attempt, runner: CommandRunner) -> Result<()> {
    let tracked = runner.worktree.and_then(Rc::into_inner);
    match tracked.and_then(|tracked| tracked.worktree) {
        Some(worktree) => attempt.add_spare(worktree),
        None => Ok(()),
    }
}

/// Whether the project's checks are about to run in a checkout whose manifests the run has changed.
fn may_lack_some(attempt: &Attempt, changes: &StepChanges) -> bool {
    if matches!(attempt.request.work, Work::LastCheck(_)) {
        return true;
    }
    let run_changes = attempt.run_changes();
    let all_changes = run_changes.iter().chain(&changes.in_place);
    attempt.terms().checks && !changed_manifests(&attempt.request.tooling, all_changes).is_empty()
}

/// Gives a runner in a fresh worktree, for a sandboxed run. Checks run an agent's code, which could
/// otherwise leave programs among the checkout's ignored files.
async fn runner_in_fresh_worktree(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
) -> Result<CommandRunner> {
    let checkout = attempt.checkout().await?;
    let (worktree, mut fresh) = fresh_worktree(attempt, WorktreePurpose::Checks, checkout).await?;
    dependencies::install_before_work(attempt, &mut fresh).await?;
    runner.moved_to(attempt, TrackedTree::for_checks(worktree, fresh).await?)
}

/// Installs in a worktree, to see whether the checkout lacks any package. If it does, this gives a
/// runner in that worktree.
async fn install_in_worktree(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    changes: &StepChanges<'_>,
    checkout: Tree,
) -> Result<Option<CommandRunner>> {
    let (worktree, mut fresh) =
        fresh_worktree(attempt, WorktreePurpose::ChecksOfCheckout, checkout).await?;
    let locks = lock_files(attempt, runner, changes).into_iter().collect();
    let before = fresh.clone();
    let (packages, mut watch) =
        blocking(move || Ok((before.packages(), FileWatch::start(before.tree, locks)?))).await?;
    dependencies::install_before_work(attempt, &mut fresh).await?;
    let after = fresh.clone();
    let (lacks_some, locks) =
        blocking(move || Ok((after.packages() != packages, watch.changes()?))).await?;
    copy_lock_files(attempt, locks).await?;

    if lacks_some {
        attempt.warn(format!(
            "{} used a worktree for the checks, since the checkout lacks what `{}` would install",
            attempt.step(),
            one_after_another(&attempt.request.tooling.install)
        ))?;
        let tracked = TrackedTree::for_checks(worktree, fresh).await?;
        return runner.moved_to(attempt, tracked).map(Some);
    }
    attempt.add_spare(worktree)?;
    // Where dependencies are shared, nothing was installed, so nothing is known.
    if !fresh.provisions.shares_dependencies {
        dependencies::note_installed(attempt).await?;
    }
    Ok(None)
}

/// Copies the lock files that an install in a worktree has changed to the checkout, unless the user
/// has just changed them there.
async fn copy_lock_files(attempt: &Attempt<'_>, locks: Vec<Change>) -> Result<()> {
    let folder = attempt.folder();
    let staging = format!("locks-{}", attempt.step_number());
    let landing = Landing {
        blobs: folder.blobs(),
        dir: attempt.checkout_root().into(),
        staging: folder.scratch().join(staging),
        changes: locks,
    };
    let report = blocking(move || {
        landing.stage(&CancelFlag::default())?;
        let report = landing.commit()?;
        landing.clear()?;
        Ok(report)
    })
    .await?;
    for warning in report.leftovers.warnings() {
        attempt.warn(warning)?;
    }
    if let Some(obstruction) = report.obstruction {
        attempt.warn(format!("a lock file is not up to date: {obstruction}"))?;
    }
    Ok(())
}
