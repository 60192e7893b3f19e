//! Picks a playbook for a task by its keywords.

mod matcher;
mod rank;
mod word;

pub use rank::{leaders, rank};
pub use word::is_unspaced;
