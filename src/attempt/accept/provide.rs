//! Sees to it that criteria have the dependencies that the work needs.

use super::watch::lock_files;
use crate::attempt::attempt::Attempt;
use crate::attempt::dependencies::{self, changed_manifests};
use crate::attempt::lease::{Lease, Purpose, fresh_worktree};
use crate::attempt::shell::Shell;
use crate::attempt::step_changes::StepChanges;
use crate::model::{Change, Work};
use crate::text::one_after_another;
use crate::workspace::{CancelFlag, FileWatch, Landing, Tree, blocking};
use anyhow::Result;
use std::rc::Rc;

/// Installs them where that is allowed. In a checkout that lacks some, it gives a shell for the
/// checks in a worktree that has them, which [`release`] takes back.
pub async fn provide(
    attempt: &Attempt<'_>,
    shell: &Shell,
    changes: &StepChanges<'_>,
) -> Result<Option<Shell>> {
    if let Some(worktree) = &shell.worktree {
        dependencies::install_if_changed(attempt, worktree).await?;
        return Ok(None);
    }
    let has_checks = attempt.terms().checks || matches!(attempt.request.work, Work::LastCheck(_));
    if has_checks && attempt.request.sandbox.is_some() {
        return away_from_checkout(attempt, shell).await.map(Some);
    }
    let tooling = &attempt.request.tooling;
    if tooling.install.is_empty()
        || !(tooling.install_is_configured || may_lack_some(attempt, changes))
    {
        return Ok(None);
    }
    let workspaces = attempt.workspaces();
    let checkout = workspaces.checkout(attempt.repo()).await?;
    let stock =
        dependencies::stock(attempt, workspaces.snapshot_of(checkout.clone()).await?).await?;
    if !stock.is_some_and(|stock| stock.is_stale()) {
        return Ok(None);
    }
    if tooling.install_is_configured {
        dependencies::install_in_checkout(attempt, &shell.launcher).await?;
        return Ok(None);
    }
    install_elsewhere(attempt, shell, changes, checkout).await
}

/// Keeps the worktree of a shell in which only checks ran, for whoever needs one next.
pub fn release(attempt: &Attempt, shell: Shell) -> Result<()> {
    match shell
        .worktree
        .and_then(Rc::into_inner)
        .and_then(|lease| lease.worktree)
    {
        Some(worktree) => attempt
            .workspaces()
            .spares
            .put(None, attempt.repo(), worktree),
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

/// Checks run an agent's code, which could leave programs among the checkout's ignored files.
async fn away_from_checkout(attempt: &Attempt<'_>, shell: &Shell) -> Result<Shell> {
    let checkout = attempt.workspaces().checkout(attempt.repo()).await?;
    let (worktree, mut fresh) = fresh_worktree(attempt, Purpose::Checks, checkout).await?;
    dependencies::install_before_work(attempt, &mut fresh).await?;
    shell.moved_to(attempt, Lease::for_checks(worktree, fresh).await?)
}

/// Installs in a worktree, to see whether the checkout lacks any package.
async fn install_elsewhere(
    attempt: &Attempt<'_>,
    shell: &Shell,
    changes: &StepChanges<'_>,
    checkout: Tree,
) -> Result<Option<Shell>> {
    let (worktree, mut fresh) =
        fresh_worktree(attempt, Purpose::ChecksOfCheckout, checkout).await?;
    let locks = lock_files(attempt, shell, changes).into_iter().collect();
    let before = fresh.clone();
    let (packages, mut watch) =
        blocking(move || Ok((before.packages(), FileWatch::start(before.tree, locks)?))).await?;
    dependencies::install_before_work(attempt, &mut fresh).await?;
    let after = fresh.clone();
    let (lacks_some, locks) =
        blocking(move || Ok((after.packages() != packages, watch.changes()?))).await?;
    bring_over(attempt, locks).await?;

    if lacks_some {
        attempt.sink.warn(format!(
            "{} used a worktree for the checks, since the checkout lacks what `{}` would install",
            attempt.step(),
            one_after_another(&attempt.request.tooling.install)
        ))?;
        return Ok(Some(
            shell.moved_to(attempt, Lease::for_checks(worktree, fresh).await?)?,
        ));
    }
    attempt
        .workspaces()
        .spares
        .put(None, attempt.repo(), worktree)?;
    // Where dependencies are shared, nothing was installed, so nothing is known.
    if !fresh.provisions.shares_dependencies {
        dependencies::note_installed(attempt).await?;
    }
    Ok(None)
}

/// The checkout gets the lock files that its checks saw, unless the user has just changed them.
async fn bring_over(attempt: &Attempt<'_>, locks: Vec<Change>) -> Result<()> {
    let folder = attempt.folder();
    let landing = Landing {
        blobs: folder.blobs(),
        dir: attempt.checkout_root().into(),
        staging: folder
            .scratch()
            .join(format!("locks-{}", attempt.request.workspace.number)),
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
        attempt.sink.warn(warning)?;
    }
    if let Some(obstruction) = report.obstruction {
        attempt
            .sink
            .warn(format!("a lock file is not up to date: {obstruction}"))?;
    }
    Ok(())
}
