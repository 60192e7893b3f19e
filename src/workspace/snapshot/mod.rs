//! Lists a tree's files at one moment, and knows where their content can be found later.

mod cache;
mod listing;
pub mod scan;
mod snapshot;
mod stored_files;
mod verified;

pub use cache::SnapshotCache;
pub use listing::{INSTALLERS_FILES, Listing};
pub use snapshot::{Copies, FileEntry, Snapshot, Stored};
