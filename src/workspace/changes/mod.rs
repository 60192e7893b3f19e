//! Measures what has changed in a tree, and shows it as a diff.

pub mod comparison;
mod file_diff;
mod hidden_work;
mod patch;
mod peek;
mod watch;

pub use comparison::{Difference, changes_since, measure};
pub use file_diff::{FileDiff, changed_lines, file_diffs};
pub use hidden_work::HiddenWork;
pub use patch::patch;
pub use peek::peek;
pub use watch::FileWatch;
