use crate::workspace::{Snapshot, Tree};
use std::sync::Arc;

/// What a worktree is made from.
pub struct WorktreeSource {
    /// The checkout, or the worktree of a `playbook` step.
    pub tree: Tree,
    pub files: Arc<Snapshot>,
    /// Dependencies and other ignored files always come from the checkout.
    pub checkout: Arc<Snapshot>,
}
