//! Reads issues and reviews, opens pull requests and replies in them, through the user's own
//! programs and login.

mod address;
mod api;
mod backend;
mod call;
mod check;
mod commands;
mod comment;
mod description;
mod forge;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod gitea;
mod github;
mod gitlab;
mod issue;
mod markdown;
mod note;
mod pull_request;
mod quote;
mod reference;
mod remotes;
mod reply;
mod response;
mod review;
mod template;
mod tracked_issue;
mod tracker;

pub use backend::{ForgeSettings, LOGIN_FILES, TOKEN_VARIABLES};
pub use commands::{ForgeCommands, tracked_issue};
pub use forge::Forge;
pub use issue::Issue;
pub use markdown::{Origin, publishable, rendered, without_effects, without_invisible};
pub use note::{Note, Said, SlashCommand};
pub use pull_request::{BranchRepo, Proposal, refusal_of_finished};
pub use reference::Reference;
pub use remotes::{GitRemote, RemoteBranches, Remotes};
pub use reply::Reply;
pub use review::Review;
pub use template::pull_request_template;
pub use tracked_issue::{LabelEvent, TrackedIssue};
pub use tracker::{Listed, Place, TrackedPull, Tracker};
