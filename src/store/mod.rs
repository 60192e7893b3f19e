//! The folders of runs: their journals, locks and control sockets. Knows nothing of scheduling.

pub mod control;
mod journal;
mod journal_reader;
mod lock;
mod run;
mod runs;
mod shield;

pub use journal::Journal;
pub use journal_reader::JournalReader;
pub use lock::Lock;
pub use run::Run;
pub use runs::Runs;
