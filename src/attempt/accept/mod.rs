//! Decides whether an attempt's work is accepted.

mod accept;
mod baseline;
mod criteria;
mod dependencies;
mod judge;
mod last_check;
mod leftovers;
mod screening;
mod verdicts;
mod watch;

pub use accept::accept;
pub use verdicts::Baselines;
