use super::caches::is_litter;
use super::{Python, Quarantine};
use crate::model::Sandbox;
use crate::workspace::snapshot::FileEntry;
use crate::workspace::{Snapshot, Tree};
use std::collections::BTreeSet;
use std::ffi::OsString;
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
    /// What steps have done to the checkout's ignored files, which is not copied.
    pub quarantine: Quarantine,
}

/// What a worktree is made from.
#[derive(Clone)]
pub struct WorktreeSource {
    /// The checkout, the tree of a run on a branch, or the worktree of a `playbook` step.
    pub tree: Tree,
    pub files: Arc<Snapshot>,
    /// Dependencies and other ignored files always come from the checkout.
    pub checkout: Arc<Snapshot>,
    /// The commit that a run on a branch builds on. `None` stands for the checkout's `HEAD`.
    pub head: Option<String>,
}

impl WorktreeSource {
    /// Leaves out the by-products that git does not ignore, unless they are among the paths of `work`.
    /// No commit would have those.
    pub fn drop_litter(&mut self, work: &BTreeSet<String>) {
        let is_unwanted = |path: &OsString, entry: &FileEntry| {
            let is_work = || path.to_str().is_some_and(|path| work.contains(path));
            entry.stored.is_none() && is_litter(path) && !is_work()
        };
        let mut files = self.files.files.iter();
        if files.any(|(path, entry)| is_unwanted(path, entry)) {
            let files = Arc::make_mut(&mut Arc::make_mut(&mut self.files).files);
            files.retain(|path, entry| !is_unwanted(path, entry));
        }
    }
}
