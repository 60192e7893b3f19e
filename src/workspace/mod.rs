//! Snapshots, scopes, worktrees, landing and undo, through the `git` program. Knows nothing of agents.
//!
//! Nothing here writes to the user's `.git`. Snapshots go to a git folder of the run's own, with
//! every filter off, so that a file's bytes come back exactly.

mod blobs;
mod change;
mod git;
mod landing;
mod patch;
mod repo;
mod scope;
mod tree;
mod undo;
mod vault;
mod worktree;

pub use blobs::Blobs;
pub use change::{Blob, Change, Mode, net};
pub use git::{Git, is_repo};
pub use scope::{Pattern, Scope};
pub use tree::{Difference, Footing, Snapshot, Tree};
pub use vault::Vault;
pub use worktree::{Furnishing, Worktree};
