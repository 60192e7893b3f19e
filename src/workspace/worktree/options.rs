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
    /// Whether every small ignored file, such as `.env`, is copied. Checks need that when they run
    /// here in place of the checkout.
    pub small_files: bool,
    /// A stranger's code gets no small files, and nothing that `copy` or `.worktreeinclude` names.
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
    /// The commit that a run on a branch builds on. `None` stands for the checkout's `HEAD`.
    pub head: Option<String>,
}
