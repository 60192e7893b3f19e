//! A run on a branch: it works in a tree of its own, and ends as a commit.

mod commit;
mod hooks;
mod release;
mod start;
mod trees;
mod undo;

pub use commit::{Delivery, commit_all};
pub use release::{release_lost_trees, release_trees};
pub use start::{BranchWish, check_branch, plan_branch, reserve_name};
pub use trees::{Reserved, fill_trees, reserve_trees};
pub use undo::take_commits_off;
