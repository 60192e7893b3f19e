//! Measures what has changed in a tree, and shows it as a diff.

mod by_products;
pub mod comparison;
mod hidden_work;
mod patch;
mod screening;
mod watch;

pub use by_products::{drop_by_products, is_by_product};
pub use comparison::{Difference, compare, measure, peek};
pub use hidden_work::HiddenWork;
pub use patch::{FileDiff, changed_lines, file_diffs, patch, renames};
pub use screening::{Finding, Screening};
pub use watch::FileWatch;
