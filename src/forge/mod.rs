//! Reads issues and reviews, and opens pull requests, through the user's own programs and login.

mod address;
mod api;
mod call;
mod commands;
mod description;
mod forge;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod github;
mod gitlab;
mod issue;
mod pull_request;
mod quote;
mod reference;
mod remotes;

pub use commands::ForgeCommands;
pub use forge::Forge;
pub use issue::Issue;
pub use pull_request::{BranchRepo, Proposal, Review};
pub use reference::Reference;
pub use remotes::{GitRemote, RemoteBranches, Remotes};
