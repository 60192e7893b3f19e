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
mod proposal;
mod quote;
mod reference;
mod remote;
mod remotes;
mod review;

pub use commands::Commands;
pub use forge::Forge;
pub use issue::Issue;
pub use proposal::Proposal;
pub use reference::Reference;
pub use remote::{Listing, Remote};
pub use remotes::Remotes;
pub use review::{Home, Review};
