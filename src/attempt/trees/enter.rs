//! Gives a step its workspace: a worktree of its own, or its destination itself.

use super::tracked::{TrackedTree, copies_for};
use super::worktree::fresh_worktree;
use crate::attempt::{Attempt, dependencies};
use crate::model::{Event, Placement, WorkspaceRequest};
use crate::workspace::{Tree, blocking};
use anyhow::{Result, bail};
use std::path::PathBuf;
use std::rc::Rc;

/// Opens the workspace of a step whose changes are measured, and records its files.
pub async fn enter(attempt: &Attempt<'_>) -> Result<Rc<TrackedTree>> {
    let step = &attempt.request.workspace;
    if step.is_group {
        group_workspace(attempt, step).await
    } else {
        open_workspace(attempt, step).await.map(Rc::new)
    }
}

/// The root of the workspace of a step whose changes are not measured.
pub async fn unmeasured_root(attempt: &Attempt<'_>) -> Result<PathBuf> {
    Ok(match &attempt.request.workspace.around {
        Some(group) => group_workspace(attempt, group).await?.tree.dir.clone(),
        None => {
            // Only the tree of a run on a branch is opened. Opening the checkout would slow each
            // command.
            if attempt.places().tree(attempt.repo()).is_some() {
                attempt.workspaces().run_destination(attempt.repo()).await?;
            }
            attempt.places().root(attempt.repo()).into()
        }
    })
}

/// The workspace that the steps inside a `playbook` step share. The first one to need it opens it.
async fn group_workspace(
    attempt: &Attempt<'_>,
    group: &WorkspaceRequest,
) -> Result<Rc<TrackedTree>> {
    let cell = attempt.workspaces().group(&group.step);
    let make = || async { Box::pin(open_workspace(attempt, group)).await.map(Rc::new) };
    cell.get_or_try_init(make).await.cloned()
}

/// The tree that a step's work is meant for. This opens the workspace of an enclosing `playbook`
/// step if no other step has done so.
pub async fn destination(attempt: &Attempt<'_>, step: &WorkspaceRequest) -> Result<Tree> {
    Ok(match &step.around {
        Some(group) => group_workspace(attempt, group).await?.tree.clone(),
        None => attempt.workspaces().run_destination(step.repo()).await?,
    })
}

async fn open_workspace(attempt: &Attempt<'_>, step: &WorkspaceRequest) -> Result<TrackedTree> {
    let workspaces = attempt.workspaces();
    let destination = destination(attempt, step).await?;
    if let Some(placement) = step.open.clone() {
        let tracked = workspaces.reopen(step, placement).await?;
        if workspaces.has_lost_worktree(&tracked) {
            workspaces.note_loss();
            bail!("the worktree of {} has been deleted", step.step);
        }
        return Ok(tracked);
    }

    let tracked = if step.terms.workspace.is_own_worktree() {
        in_worktree(attempt, step, destination).await?
    } else {
        in_place(attempt, step, destination).await?
    };
    let placement = Box::new(tracked.placement.clone());
    attempt.sink.record(Event::Placed {
        step: step.step.clone(),
        placement,
    })?;
    if !tracked.tree.is_checkout() {
        let aside = workspaces.aside(&step.file_stem());
        let dir = tracked.tree.dir.clone();
        blocking(move || aside.bring_back(&dir)).await?;
    }
    Ok(tracked)
}

async fn in_place(
    attempt: &Attempt<'_>,
    step: &WorkspaceRequest,
    tree: Tree,
) -> Result<TrackedTree> {
    let copies = copies_for(step);
    let name = step.number.to_string();
    let _no_landing = attempt.workspaces().landing_lock.read().await;
    let (tree, base, placement) = attempt
        .cancellable_file_work(move |stop| {
            let base = tree.base_in_place(copies, stop)?;
            let placement = tree.save(&base, &name)?;
            Ok((tree, base, placement))
        })
        .await?;
    // Record which manifests the dependencies came from, before the step can change one.
    if tree.is_checkout() && step.is_writer() {
        dependencies::install_status(attempt, base.snapshot.clone()).await?;
    }
    Ok(TrackedTree::new(tree, Some(base), placement))
}

async fn in_worktree(
    attempt: &Attempt<'_>,
    step: &WorkspaceRequest,
    destination: Tree,
) -> Result<TrackedTree> {
    let branch = branch_of(destination.clone()).await?;
    if attempt.host.is_worker {
        dependencies::install_in_worker_checkout(attempt, destination.clone()).await?;
    }
    let (worktree, mut fresh) = fresh_worktree(attempt, &step.step, destination).await?;
    attempt.excuse_if_unmended(dependencies::install_before_work(attempt, &mut fresh).await)?;
    worktree.slot.claim(&attempt.folder().dir)?;

    let name = step.number.to_string();
    let kept = step.kept.clone();
    let (tree, base, placement, displaced_paths) = blocking(move || {
        let (tree, base) = fresh.into_base()?;
        let placement = Placement {
            branch,
            ..tree.save(&base, &name)?
        };
        let displaced_paths = tree.replay(&kept)?;
        Ok((tree, base, placement, displaced_paths))
    })
    .await?;
    Ok(TrackedTree {
        displaced_paths,
        worktree: Some(worktree),
        ..TrackedTree::new(tree, Some(base), placement)
    })
}

/// The branch that the tree is on. Only a checkout has one, since the user may switch it there.
pub async fn branch_of(tree: Tree) -> Result<Option<String>> {
    if tree.is_checkout() {
        blocking(move || tree.branch()).await
    } else {
        Ok(None)
    }
}
