use crate::workspace::{Snapshot, Tree};
use std::sync::Arc;

/// What a worktree is made from.
pub struct WorktreeSource {
    /// The checkout, the tree of a run on a branch, or the worktree of a `playbook` step.
    pub tree: Tree,
    pub files: Arc<Snapshot>,
    /// Dependencies and other ignored files always come from the checkout.
    pub checkout: Arc<Snapshot>,
    /// In a run on a branch, the commit that it builds on. Otherwise that is the checkout's `HEAD`.
    pub head: Option<String>,
}
