//! Splits a change into its code and its tests, and says what it has done to the tests.
//!
//! The tests include whatever decides which tests run and how strictly. This module only reads text.

mod commands;
mod edits;
mod examples;
mod outline;
mod part;
mod paths;
mod regions;
mod source;
mod split;
mod tables;
#[cfg(test)]
mod tests;

pub use commands::{Commands, is_linter, may_build};
pub use edits::{EditedFile, Fate, NewTest, OldTest, TestEdits};
pub use part::Part;
pub use paths::{TestPaths, is_code, is_test};
pub use split::{Split, SplitFile, Version};
