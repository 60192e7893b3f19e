//! Drives agent programs, each behind the one trait. This module knows nothing of playbooks.

mod acp;
mod claude;
mod codex;
mod command;
mod fault;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod json;
mod needs;
mod provider;
mod quota;
mod registry;
mod request;
pub mod scripted;
mod stream;
mod transcript;
mod turn_counter;
pub mod version;

pub use codex::namespaces::check as check_codex_sandbox;
use fault::ErrorCategory;
pub use fault::{Fault, FaultKind};
pub use provider::{Abilities, PlannedWork, Provider, Reply};
pub use registry::{Registry, provider_name};
pub use request::{AgentRequest, TEAM_TOOLS_ARGUMENT};
use request::{Program, TEAM_SERVER, variable};
use stream::OutputTail;
pub use transcript::Listener;
