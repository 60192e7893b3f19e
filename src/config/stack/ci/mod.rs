//! Finds the tests and linters that a project's CI runs.

mod command;
mod github;
mod gitlab;
mod job;
mod proposal;
mod yaml;

pub use proposal::Proposal;
