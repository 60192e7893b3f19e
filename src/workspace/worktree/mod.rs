//! A worktree is a private copy of a checkout, with dependencies of its own. It outlives the run,
//! so that the next run only copies what has changed.

mod agents_files;
mod aside;
mod caches;
mod cargo;
mod check_out;
mod copied_secrets;
mod dependencies;
mod dependency_origin;
mod extras;
mod file_pair;
mod git_folder;
mod installed;
mod inventory;
mod mirror;
mod options;
mod pool;
mod provisions;
mod prune;
mod python;
mod quarantine;
mod relocate;
mod retarget;
mod slot;
mod worktree;

pub use aside::{Aside, copy_smallest};
pub use caches::default_caches;
pub(super) use caches::is_litter;
pub use check_out::{Mismatches, check_out};
pub use copied_secrets::add_copied_secrets;
pub use dependency_origin::DependencyOrigin;
pub use dependency_origin::manifest_digest;
pub use extras::Extras;
pub use git_folder::set_head;
pub use installed::Installed;
pub use inventory::ignored_fingerprint;
pub use options::{WorktreeOptions, WorktreeSource};
pub use pool::{OrphanedTree, WorktreePool};
pub use provisions::Provisions;
pub use python::Python;
pub use quarantine::Quarantine;
pub use relocate::relocate;
pub use retarget::retarget;
pub use slot::Slot;
pub use worktree::{FreshWorktree, Worktree};
