//! The clones that flow keeps of the repos that are given by `url`.
//!
//! A clone stands in for a user's checkout. It has the files of the remote's default branch, with
//! no branch checked out, and its own branches are those of runs.

mod fetch;
mod remove;

pub use fetch::{DEFAULT_BRANCH, fetch_all, hold};
pub use remove::{Removal, remove_unused};
