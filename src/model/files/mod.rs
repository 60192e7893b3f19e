//! Where files are, how they have changed, and which of them a step may change.

pub mod change;
pub mod file_names;
pub mod folders;
pub mod manifests;
pub mod places;
pub mod scope;
