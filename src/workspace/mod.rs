//! Snapshots, scopes, worktrees, landing and undo. Knows nothing of agents.
//!
//! git says which files are ignored, and holds the old version of most. flow reads and copies the
//! files itself, so no filter changes a byte, and only a run on a branch writes to the user's `.git`.

mod base;
mod blobs;
mod blocking;
mod branches;
mod cancel_flag;
mod checkout;
mod comparison;
mod copies;
mod depot;
mod difference;
mod exchange;
mod file_diff;
mod file_entry;
mod files;
mod fit;
mod format_1;
mod index;
mod landing;
mod landing_report;
mod leftovers;
mod listing;
mod manifests;
mod merge;
mod obstruction;
mod patch;
mod path_set;
mod paths;
mod peek;
mod repo;
mod reversal;
mod scan;
mod shipper;
mod snapshot;
mod snapshot_cache;
mod stage;
mod standing;
mod stat;
mod tree;
mod watch;
pub mod worktree;

pub use base::Base;
pub use blobs::{Blobs, blob_id};
pub use blocking::blocking;
pub use branches::Branches;
pub use cancel_flag::CancelFlag;
pub use comparison::{changes_since, measure};
pub use copies::Copies;
pub use depot::Depot;
pub use difference::Difference;
pub use file_diff::{FileDiff, changed_lines, file_diffs};
pub use fit::Fit;
pub use landing::Landing;
pub use landing_report::LandingReport;
pub use manifests::manifest_digest;
pub use obstruction::Obstruction;
pub use patch::patch;
pub use peek::peek;
pub use reversal::Reversal;
pub use shipper::{Shipment, Shipper};
pub use snapshot::Snapshot;
pub use stage::Stage;
pub use tree::Tree;
pub use watch::Watch;
