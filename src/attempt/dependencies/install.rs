//! Runs the repo's `install` where its dependencies are older than its manifests, and its `setup`.

use super::status::{install_status, manifests, note_installed};
use crate::attempt::log::{execute, shell_job};
use crate::attempt::trees::TrackedTree;
use crate::attempt::{Attempt, CommandRunner, Unready};
use crate::folder::ignore_runs;
use crate::model::{DEFAULT_TIMEOUT, Failure, Work, origin_file};
use crate::process::{Exit, Launcher};
use crate::text::one_after_another;
use crate::workspace::worktree::{FreshWorktree, Provisions};
use crate::workspace::{Snapshot, Tree, blocking, manifest_digest};
use anyhow::{Result, bail};
use std::path::Path;
use std::sync::Arc;

const WHAT: &str = "the install";

/// Installs, if needed, in a worktree that no step has worked in yet. What the install changes
/// becomes part of the worktree's base, and so is no step's work.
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

/// Installs, if needed, in a check tree. If that changes no package, the checkout needs no install
/// for these manifests either.
pub async fn install_for_checks(attempt: &Attempt<'_>, fresh: &mut FreshWorktree) -> Result<()> {
    if attempt.request.tooling.install.is_empty() {
        return Ok(());
    }
    let manifests = digest(attempt, &fresh.tree, Some(fresh.snapshot())).await?;
    let is_for_checkout = !attempt.request.is_on_branch && !attempt.is_confined();
    if !is_for_checkout || manifests == fresh.provisions.installed {
        return install_before_work(attempt, fresh).await;
    }
    let packages = async |fresh: FreshWorktree| blocking(move || Ok(fresh.packages())).await;
    let before = packages(fresh.clone()).await?;
    install_before_work(attempt, fresh).await?;
    // Where dependencies are shared, nothing was installed, so nothing is known.
    if !fresh.provisions.shares_dependencies && packages(fresh.clone()).await? == before {
        let harmless = &attempt.workspaces().harmless_manifests;
        let installed = fresh.provisions.installed.clone();
        harmless.borrow_mut().insert(installed);
    }
    Ok(())
}

/// Installs in a worktree if its manifests have changed since the last install there. Returns
/// whether they had.
pub async fn install_if_changed(attempt: &Attempt<'_>, tracked: &TrackedTree) -> Result<bool> {
    let Some(provisions) = tracked.provisions() else {
        return Ok(false);
    };
    if attempt.request.tooling.install.is_empty() {
        return Ok(false);
    }
    let now = digest(attempt, &tracked.tree, None).await?;
    if now == *tracked.installed.borrow() {
        return Ok(false);
    }
    if let Some(installed) = install(attempt, &tracked.tree, provisions).await? {
        tracked.installed.replace(installed);
    }
    Ok(true)
}

/// Whether the user has configured an `install`, and the checkout's dependencies are older than its
/// manifests.
pub async fn is_install_due_in_checkout(attempt: &Attempt<'_>) -> Result<bool> {
    let tooling = &attempt.request.tooling;
    if tooling.install.is_empty() || !tooling.install_is_configured {
        return Ok(false);
    }
    let checkout = attempt.checkout().await?;
    let files = attempt.workspaces().snapshot_of(checkout).await?;
    let status = install_status(attempt, files).await?;
    Ok(status.is_some_and(|status| status.is_stale()))
}

/// Installs changed dependencies in the tree in which `runner` runs, where flow is allowed to.
pub async fn install_for_criteria(attempt: &Attempt<'_>, runner: &CommandRunner) -> Result<()> {
    if let Some(worktree) = &runner.worktree {
        return install_if_changed(attempt, worktree).await.map(drop);
    }
    // Checks run an agent's code, so in the sandbox they leave the checkout's ignored files alone.
    let has_checks = attempt.terms().checks || matches!(attempt.request.work, Work::LastCheck(_));
    if !(has_checks && attempt.is_confined()) && is_install_due_in_checkout(attempt).await? {
        install_in_checkout(attempt, &runner.launcher).await?;
    }
    Ok(())
}

/// Installs in the checkout itself. In the user's checkout, call this only for an `install` that
/// the user has configured, since undo cannot take it back.
async fn install_in_checkout(attempt: &Attempt<'_>, launcher: &Launcher) -> Result<()> {
    let commands = &attempt.request.tooling.install;
    run_setup_commands(attempt, WHAT, commands, attempt.checkout_root(), launcher).await?;
    note_installed(attempt).await
}

/// Installs, if needed, in a worker's checkout. That belongs to flow, and worktrees copy their
/// dependencies from it as they would from the user's.
pub async fn install_in_worker_checkout(attempt: &Attempt<'_>, checkout: Tree) -> Result<()> {
    if attempt.request.tooling.install.is_empty() {
        return Ok(());
    }
    let record = origin_file(&checkout.dir);
    if record.exists() {
        let files = attempt.workspaces().snapshot_of(checkout.clone()).await?;
        let status = install_status(attempt, files).await?;
        if !status.is_some_and(|status| status.is_stale()) {
            return Ok(());
        }
    }
    ignore_runs(&checkout.dir)?;
    // An install that fails or is cut short must not count as done.
    crate::disk::remove_all(&record)?;
    install_in_checkout(attempt, &attempt.launcher_in(&checkout.dir, None)?).await
}

/// Runs the install in a worktree, and gives the digest of the manifests afterwards. It runs
/// nothing, and gives `None`, if the worktree shares its dependencies with the checkout.
async fn install(
    attempt: &Attempt<'_>,
    tree: &Tree,
    provisions: &Provisions,
) -> Result<Option<String>> {
    let commands = &attempt.request.tooling.install;
    if provisions.shares_dependencies {
        attempt.warn(format!(
            "worktrees share their dependencies with the checkout, so flow does not run `{}` there",
            one_after_another(commands)
        ))?;
        return Ok(None);
    }
    let launcher = attempt.launcher_in(&tree.dir, Some(provisions))?;
    run_setup_commands(attempt, WHAT, commands, &tree.dir, &launcher).await?;
    digest(attempt, tree, None).await.map(Some)
}

/// The digest of the tree's manifests. A caller that has a snapshot passes it as `files`, to save
/// time.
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

/// Runs the commands of `setup` or of `install`. `what` is their name in the message if one fails.
pub async fn run_setup_commands(
    attempt: &Attempt<'_>,
    what: &str,
    commands: &[String],
    dir: &Path,
    launcher: &Launcher,
) -> Result<()> {
    let mut log = attempt.log("setup.log");
    for command in commands {
        attempt.show_activity(&format!("setting up: {command}"));
        let job = shell_job(command, dir, attempt.flow_env(dir)?);
        let exit = execute(launcher, job, Some(DEFAULT_TIMEOUT), &mut log, None).await?;
        if exit != Exit::Code(0) {
            let hint = attempt.sandbox_hint();
            let reason = format!("{what} `{command}` {exit}{hint}");
            bail!(Unready(Failure::new(reason).with_log(log.name_if_used())));
        }
    }
    attempt.sink.activity(None);
    Ok(())
}
