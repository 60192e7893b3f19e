//! The folders of runs: their journals, locks and control sockets, and what all runs on
//! the machine share. Knows nothing of scheduling.

mod agent_places;
pub mod control;
mod history;
mod journal;
mod journal_reader;
mod lock;
mod provenance;
mod run;
mod run_summary;
mod runs;
mod shield;
mod ticket_runs;

pub use agent_places::{AgentPlace, AgentPlaces};
pub use history::History;
pub use journal::Journal;
pub use journal_reader::JournalReader;
pub use lock::Lock;
pub use run::Run;
pub use run_summary::RunSummary;
pub use runs::Runs;
