use super::Python;
use crate::model::Sandbox;
use crate::workspace::{Snapshot, Tree};
use std::sync::Arc;

/// The keys of `[workspace]`, and what has been found out about the project.
#[derive(Clone, Debug, Default)]
pub struct WorktreeOptions {
    pub copy: Vec<String>,
    /// An empty list says that a worktree gets no dependencies at all.
    pub link: Option<Vec<String>>,
    pub cache: Vec<String>,
    pub python: Python,
    /// For checks that stand in for the checkout's: every small ignored file, such as `.env`, comes
    /// along.
    pub small_files: bool,
    /// A stranger's code gets neither those, nor `copy`, nor what `.worktreeinclude` names.
    pub is_from_fork: bool,
    pub sandbox: Option<Sandbox>,
}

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
