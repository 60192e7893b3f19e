//! Forges of the tests' own: a few scripts, a server for the real `gh` and `glab`, and a real Gitea.

mod gitea;
mod scripted;
mod server;

pub use gitea::Gitea;
pub use server::Server;
