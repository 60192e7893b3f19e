//! Removes ended runs, and the trees and clones that they have left.

mod clones;
mod overwritten;
mod runs;

pub use runs::{KeepReason, clean};
