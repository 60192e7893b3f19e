//! Decides whether an attempt's work is accepted.

mod accept;
mod baseline;
mod baselines;
mod command;
mod conduct;
mod criteria;
mod judge;
mod last_check;
mod provide;
mod verdicts;
mod watch;

pub use accept::accept;
pub use baselines::Baselines;
