//! Runs the repo's `install` where its dependencies are behind its manifests.

use super::set_up::set_up;
use super::stock::{manifests, note_installed, stock};
use crate::attempt::attempt::Attempt;
use crate::attempt::lease::Lease;
use crate::folder::ignore_runs;
use crate::model::origin_file;
use crate::process::Launcher;
use crate::text::one_after_another;
use crate::workspace::worktree::{FreshWorktree, Provisions};
use crate::workspace::{Snapshot, Tree, blocking, manifest_digest};
use anyhow::Result;
use std::sync::Arc;

const WHAT: &str = "the install";

/// In a worktree that no step has been in yet. What it changes is no step's work.
pub async fn install_before_work(attempt: &Attempt<'_>, fresh: &mut FreshWorktree) -> Result<()> {
    let tooling = &attempt.request.tooling;
    let Provisions {
        has_dependencies,
        shares_dependencies,
        has_stale_map,
        ..
    } = fresh.provisions;
    let has_none = !has_dependencies && !shares_dependencies;
    if has_stale_map || (tooling.install_is_configured && has_none) {
        fresh.provisions.installed.clear();
    }
    if tooling.install.is_empty()
        || digest(attempt, &fresh.tree, Some(fresh.snapshot())).await? == fresh.provisions.installed
    {
        return Ok(());
    }
    if let Some(installed) = install(attempt, &fresh.tree, &fresh.provisions).await? {
        let mut absorbing = fresh.clone();
        absorbing.provisions.installed = installed;
        *fresh = blocking(move || absorbing.absorb().map(|_| absorbing)).await?;
    }
    Ok(())
}

/// In a worktree whose manifests have changed since its dependencies were installed. Whether
/// they had.
pub async fn install_if_changed(attempt: &Attempt<'_>, lease: &Lease) -> Result<bool> {
    let Some(provisions) = lease.provisions() else {
        return Ok(false);
    };
    if attempt.request.tooling.install.is_empty() {
        return Ok(false);
    }
    let now = digest(attempt, &lease.tree, None).await?;
    if now == *lease.installed.borrow() {
        return Ok(false);
    }
    if let Some(installed) = install(attempt, &lease.tree, provisions).await? {
        lease.installed.replace(installed);
    }
    Ok(true)
}

/// Only for an `install` that the user has configured, since undo cannot take it back.
pub async fn install_in_checkout(attempt: &Attempt<'_>, launcher: &Launcher) -> Result<()> {
    let commands = &attempt.request.tooling.install;
    set_up(attempt, WHAT, commands, attempt.checkout_root(), launcher).await?;
    note_installed(attempt).await
}

/// In a checkout of flow's own, from which worktrees then copy the dependencies as from any other.
pub async fn stock_up(attempt: &Attempt<'_>, checkout: Tree) -> Result<()> {
    if attempt.request.tooling.install.is_empty() {
        return Ok(());
    }
    let record = origin_file(&checkout.dir);
    if record.exists() {
        let files = attempt.workspaces().snapshot_of(checkout.clone()).await?;
        if !stock(attempt, files)
            .await?
            .is_some_and(|stock| stock.is_stale())
        {
            return Ok(());
        }
    }
    ignore_runs(&checkout.dir)?;
    // An install that fails or is cut short must not count as done.
    crate::disk::remove_all(&record)?;
    install_in_checkout(attempt, &attempt.launcher_in(&checkout.dir, None)?).await
}

/// Gives the digest of the manifests after the install, if there was one.
async fn install(
    attempt: &Attempt<'_>,
    tree: &Tree,
    provisions: &Provisions,
) -> Result<Option<String>> {
    let commands = &attempt.request.tooling.install;
    if provisions.shares_dependencies {
        attempt.sink.warn(format!(
            "worktrees share their dependencies with the checkout, so flow does not run `{}` there",
            one_after_another(commands)
        ))?;
        return Ok(None);
    }
    let launcher = attempt.launcher_in(&tree.dir, Some(provisions))?;
    set_up(attempt, WHAT, commands, &tree.dir, &launcher).await?;
    digest(attempt, tree, None).await.map(Some)
}

/// Of the tree's manifests. `files` spares it a snapshot.
async fn digest(
    attempt: &Attempt<'_>,
    tree: &Tree,
    files: Option<Arc<Snapshot>>,
) -> Result<String> {
    let tree = tree.clone();
    let manifests = manifests(&attempt.request.tooling);
    blocking(move || {
        let files = files.map_or_else(|| tree.snapshot(), Ok)?;
        manifest_digest(manifests, &tree.dir, files.paths())
    })
    .await
}
