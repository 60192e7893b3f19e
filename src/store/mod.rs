//! The folders of runs: their journals, locks and control sockets, and what all runs on
//! the machine share. This module knows nothing of scheduling.

mod agent_permits;
pub mod control;
mod history;
mod journal;
mod lock;
mod provenance;
pub mod pull_requests;
mod run;
mod runs;
mod watch;

pub use agent_permits::{AgentPermit, AgentPermits};
pub use history::{History, RunSummary};
pub use journal::{Journal, JournalReader};
pub use lock::Lock;
pub use run::Run;
pub use runs::Runs;
pub use watch::RunWatch;
