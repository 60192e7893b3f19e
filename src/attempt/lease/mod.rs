//! Finds each attempt the tree that it works in, and measures what it has changed there.

mod commands;
mod lease;
mod leftover;
mod measure;
mod spares;
mod take;
mod workspaces;
mod worktree;

pub use lease::{Lease, StartingPoint};
pub use leftover::{close_group, measure_leftover};
pub use measure::{Alibi, measure, warn_of_ignored};
pub use take::{branch_of, destination, take, unmeasured_root};
pub use workspaces::Workspaces;
pub use worktree::{Purpose, fresh_worktree, prepare_worktree};
