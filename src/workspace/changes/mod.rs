//! Measures what has changed in a tree, and shows it as a diff.

pub mod comparison;
mod hidden_work;
mod patch;
mod watch;

pub use comparison::{Difference, changes_since, measure, peek};
pub use hidden_work::HiddenWork;
pub use patch::{FileDiff, changed_lines, file_diffs, patch};
pub use watch::FileWatch;
