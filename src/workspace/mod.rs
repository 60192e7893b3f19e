//! Snapshots, worktrees, landing and undo. This module knows nothing of agents.
//!
//! git says which files are ignored, and holds the old version of most. flow reads and copies the
//! files itself, so no filter changes a byte, and only a run on a branch writes to the user's `.git`.

mod base;
mod blobs;
mod blocking;
mod changes;
mod checkout;
mod content;
mod filesystem;
mod format_1;
mod landing;
mod ports;
mod repo;
mod shipping;
mod snapshot;
mod tree;
pub mod worktree;

pub use base::Base;
pub use blobs::{Blobs, blob_id};
pub use blocking::{CancelFlag, blocking};
pub use changes::{
    Difference, FileDiff, FileWatch, Finding, HiddenWork, Screening, changed_lines, compare,
    drop_by_products, file_diffs, is_by_product, measure, patch, peek, renames,
};
pub use content::Content;
pub use landing::{Fit, Landing, Obstruction, Reversal};
pub use ports::Ports;
pub use repo::{Branches, CommitChanges, LockNote, Merger, Stage, Staged, Touched, changes_since};
pub use shipping::{ObjectStore, Shipment, Shipper};
pub use snapshot::{Copies, Snapshot};
pub use tree::Tree;
pub use worktree::manifest_digest;
