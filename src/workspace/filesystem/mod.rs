//! Small tools for paths, files and their stats, which all of `workspace/` shares.

pub mod files;
mod hash;
pub mod paths;
mod stat;

pub use files::{file_above, have_same_bytes, is_folder};
pub use hash::{encode_hashes, hash, read_hashes};
pub use paths::PathSet;
pub use stat::{CLOCK_TICK, OpenFolder, SECOND, Stat};
