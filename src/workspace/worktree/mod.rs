//! A private copy of a checkout, with dependencies of its own. It outlives the run, so that the
//! next one only copies what has changed.

mod agents_files;
mod aside;
mod caches;
mod check_out;
mod copy_kind;
mod dependencies;
mod dependency_origin;
mod file_pair;
mod fingerprint;
mod fresh_worktree;
mod git_folder;
mod installed;
mod inventory;
mod mirror;
mod pool;
mod provisions;
mod prune;
mod python;
mod relocate;
mod retarget;
mod slot;
mod worktree;
mod worktree_options;
mod worktree_source;

pub use aside::Aside;
pub use caches::default_caches;
pub(super) use caches::is_litter;
pub use check_out::{Departures, check_out};
pub use dependency_origin::DependencyOrigin;
pub use fresh_worktree::FreshWorktree;
pub use git_folder::set_head;
pub use installed::Installed;
pub use pool::{OrphanedTree, WorktreePool};
pub use provisions::Provisions;
pub use python::Python;
pub use relocate::relocate;
pub use slot::Slot;
pub use worktree::Worktree;
pub use worktree_options::WorktreeOptions;
pub use worktree_source::WorktreeSource;
