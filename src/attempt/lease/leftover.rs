//! Measures workspaces that no attempt is in any more.

use super::measure::{Alibi, measure};
use super::workspaces::Workspaces;
use crate::attempt::Sink;
use crate::model::WorkspaceRequest;
use anyhow::Result;
use jiff::Timestamp;

/// For a workspace that is still open after a crash or a stop. `ended` is when its processes were
/// gone, if that is known.
pub async fn measure_leftover(
    workspaces: &Workspaces,
    sink: &dyn Sink,
    step: &WorkspaceRequest,
    ended: Option<Timestamp>,
) -> Result<()> {
    let Some(placement) = step.open.clone() else {
        return Ok(());
    };
    let mut lease = workspaces.reopen(step, placement).await?;
    // Nobody else writes in a worktree.
    lease.ended = ended.filter(|_| !lease.is_worktree());
    measure(workspaces, sink, step, &lease, Alibi::default()).await?;
    Ok(())
}

/// Frees the workspace of a `playbook` step that has failed or is being redone.
pub async fn close_group(
    workspaces: &Workspaces,
    sink: &dyn Sink,
    group: &WorkspaceRequest,
) -> Result<()> {
    let Some(lease) = workspaces.remove_group(&group.step) else {
        return Ok(());
    };
    if group.open.is_some() {
        measure(workspaces, sink, group, &lease, Alibi::default()).await?;
    }
    workspaces.give_back(group, lease)
}
