//! Gives a step its workspace: a worktree, or the tree that its work is meant for.

use super::lease::Lease;
use super::worktree::{Purpose, fresh_worktree};
use crate::attempt::attempt::Attempt;
use crate::attempt::dependencies;
use crate::model::{Event, Placement, WorkspaceRequest};
use crate::workspace::{Copies, Tree, blocking};
use anyhow::{Result, bail};
use std::path::PathBuf;
use std::rc::Rc;

/// For a step whose changes are measured.
pub async fn take(attempt: &Attempt<'_>) -> Result<Rc<Lease>> {
    let step = &attempt.request.workspace;
    if step.is_group {
        group_lease(attempt, step).await
    } else {
        lease(attempt, step).await.map(Rc::new)
    }
}

/// Where a step works whose changes are not measured.
pub async fn unmeasured_root(attempt: &Attempt<'_>) -> Result<PathBuf> {
    Ok(match &attempt.request.workspace.around {
        Some(group) => group_lease(attempt, group).await?.tree.dir.clone(),
        None => {
            // A command in the checkout should not pay for opening that.
            if attempt.places().tree(attempt.repo()).is_some() {
                attempt.workspaces().home(attempt.repo()).await?;
            }
            attempt.places().root(attempt.repo()).into()
        }
    })
}

/// The first step inside a `playbook` step to need its workspace makes it.
async fn group_lease(attempt: &Attempt<'_>, group: &WorkspaceRequest) -> Result<Rc<Lease>> {
    let cell = attempt.workspaces().group(&group.step);
    let make = || async { Box::pin(lease(attempt, group)).await.map(Rc::new) };
    cell.get_or_try_init(make).await.cloned()
}

/// The tree that a step's work is meant for.
pub async fn destination(attempt: &Attempt<'_>, step: &WorkspaceRequest) -> Result<Tree> {
    Ok(match &step.around {
        Some(group) => group_lease(attempt, group).await?.tree.clone(),
        None => attempt.workspaces().home(step.repo()).await?,
    })
}

async fn lease(attempt: &Attempt<'_>, step: &WorkspaceRequest) -> Result<Lease> {
    let workspaces = attempt.workspaces();
    let destination = destination(attempt, step).await?;
    if let Some(placement) = step.open.clone() {
        let lease = workspaces.reopen(step, placement).await?;
        if workspaces.has_lost_worktree(&lease) {
            workspaces.note_loss();
            bail!("the worktree of {} has been deleted", step.step);
        }
        return Ok(lease);
    }

    let commands = workspaces.commands.mark();
    let lease = if step.terms.isolated {
        in_worktree(attempt, step, destination).await?
    } else {
        in_place(attempt, step, destination).await?
    };
    let placement = Box::new(lease.placement.clone());
    attempt.sink.record(Event::Placed {
        step: step.step.clone(),
        placement,
    })?;
    if !lease.tree.is_checkout() {
        let aside = workspaces.aside(&step.step, step.number);
        let dir = lease.tree.dir.clone();
        blocking(move || aside.bring_back(&dir)).await?;
    }
    Ok(Lease { commands, ..lease })
}

async fn in_place(attempt: &Attempt<'_>, step: &WorkspaceRequest, tree: Tree) -> Result<Lease> {
    let copies = if step.is_writer() {
        Copies::All
    } else {
        Copies::Small
    };
    let name = step.number.to_string();
    let _still = attempt.workspaces().stillness.read().await;
    let (tree, base, placement) = attempt
        .with_files(move |stop| {
            let base = tree.base_in_place(copies, stop)?;
            let placement = tree.save(&base, &name)?;
            Ok((tree, base, placement))
        })
        .await?;
    // It must be known what the dependencies came from before the step changes a manifest.
    if tree.is_checkout() && step.is_writer() {
        dependencies::stock(attempt, base.snapshot.clone()).await?;
    }
    Ok(Lease::new(tree, Some(base), placement))
}

async fn in_worktree(
    attempt: &Attempt<'_>,
    step: &WorkspaceRequest,
    destination: Tree,
) -> Result<Lease> {
    let branch = branch_of(destination.clone()).await?;
    if attempt.host.is_worker {
        dependencies::stock_up(attempt, destination.clone()).await?;
    }
    let (worktree, mut fresh) =
        fresh_worktree(attempt, Purpose::Work(&step.step), destination).await?;
    dependencies::install_before_work(attempt, &mut fresh).await?;
    worktree.slot.claim(&attempt.folder().dir)?;

    let name = step.number.to_string();
    let kept = step.kept.clone();
    let (tree, base, placement, lost) = blocking(move || {
        let (tree, base) = fresh.into_base()?;
        let placement = Placement {
            branch,
            ..tree.save(&base, &name)?
        };
        let lost = tree.replay(&kept)?;
        Ok((tree, base, placement, lost))
    })
    .await?;
    Ok(Lease {
        lost,
        worktree: Some(worktree),
        ..Lease::new(tree, Some(base), placement)
    })
}

/// Only a checkout has a branch that the user may switch.
pub async fn branch_of(tree: Tree) -> Result<Option<String>> {
    if tree.is_checkout() {
        blocking(move || tree.branch()).await
    } else {
        Ok(None)
    }
}
