//! Reads the user's git repo. Only a run on a branch also writes to it.

mod branches;
mod commit_changes;
mod commit_index;
mod git_state;
mod index;
mod locks;
mod merger;
mod repo;
mod settings;
mod stage;

pub use branches::Branches;
pub use commit_changes::{CommitChanges, changes_since};
pub use commit_index::IndexEntry;
pub use git_state::GitState;
pub use index::Index;
pub use locks::LockNote;
pub use merger::Merger;
pub use repo::Repo;
pub use stage::{Stage, Staged, Touched};
