//! Gives each attempt the tree that it works in, and measures what it has changed there.

mod enter;
mod measure;
mod shared;
mod tracked;
mod workspaces;
mod worktree;

pub use enter::{branch_of, destination, enter, unmeasured_root};
pub use measure::{Exemptions, close_group, measure, measure_leftover, warn_of_ignored};
pub use shared::{RunningCriteria, SharedTree};
pub use tracked::TrackedTree;
pub use workspaces::Workspaces;
pub use worktree::{options_for, prepare_worktree, reset, set_up, source_of};
