//! The folders of runs: their journals, locks and control sockets. Knows nothing of scheduling.

pub mod control;
mod diff;
mod journal;
mod lock;
mod run;
mod runs;
mod shield;

pub use journal::{Journal, Reader};
pub use lock::Lock;
pub use run::{
    RUN_DIFF, Run, SUMMARY, TASK, UNDONE_PATCH, answer_beside, aside_name, file_stem, is_reserved, log_name, parts_of,
};
pub use runs::Runs;
