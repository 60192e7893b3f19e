//! Drives agent programs: a file or folder for each, behind one trait. Knows nothing of playbooks.

mod abilities;
mod acp;
mod agent_request;
mod assignment;
mod cause;
mod claude;
mod codex;
mod command;
mod fault;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod last_words;
mod lines;
mod listener;
mod needs;
mod program;
mod provider;
mod quota;
mod registry;
#[cfg(any(test, feature = "fuzz"))]
pub mod replay;
mod reply;
pub mod scripted;
mod transcript;
pub mod version;

pub use abilities::Abilities;
use agent_request::TEAM_SERVER;
pub use agent_request::{AgentRequest, TEAM_TOOLS_ARGUMENT};
pub use assignment::Assignment;
use cause::Cause;
pub use fault::{Fault, FaultKind};
use last_words::LastWords;
pub use listener::Listener;
use program::Program;
pub use provider::Provider;
pub use registry::{Registry, provider_name};
pub use reply::Reply;
