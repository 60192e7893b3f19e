//! Snapshots, scopes, worktrees, landing and undo. Knows nothing of agents.
//!
//! git says which files are ignored, and holds the old version of most. flow reads and copies the
//! files itself, so no filter changes a byte, and nothing here writes to the user's `.git`.

mod base;
mod blobs;
mod blocking;
mod checkout;
mod difference;
mod files;
mod format_1;
mod index;
mod landing;
mod listing;
mod manifests;
mod merge;
mod patch;
mod paths;
mod repo;
mod snapshot;
mod stat;
mod stop;
mod tree;
mod undo;
mod watch;
pub mod worktree;

pub use base::Base;
pub use blobs::Blobs;
pub use blocking::blocking;
pub use checkout::Checkout;
pub use difference::Difference;
pub use landing::{Landing, Obstruction};
pub use manifests::manifest_digest;
pub use snapshot::{Copies, Snapshot};
pub use stop::Stop;
pub use tree::Tree;
pub use watch::Watch;
