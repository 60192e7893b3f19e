//! A run on a branch: it works in a tree of its own, and ends as a commit.

mod commit;
mod facts;
mod fetched;
mod hooks;
mod identity;
mod parent;
mod refusals;
mod release;
pub mod rework;
mod screening;
mod shedding;
mod start;
mod trees;
mod undo;

pub use commit::{CommitOutcome, commit_all};
pub use facts::{FORK_REFS, gather_facts_at_starts};
pub use fetched::{fast_forward, lock_note};
pub use identity::RunBranch;
pub use parent::{check_commit_exists, check_resumable, restore_commits};
pub use refusals::{Postponed, check_all_delivered, failure_of, log_name, record_repo_failure};
pub use release::{release_lost_trees, release_trees};
pub use screening::secrets_of;
pub use shedding::{restore_trees, shed_earlier_trees};
pub use start::{BranchRequest, check_branch, default_name, plan_branch, reserve_name};
pub use trees::RunTrees;
pub use undo::{save_other_changes, take_commits_off};
