//! Decides whether an attempt's work is accepted.

mod accept;
mod criteria;
mod judge;
mod last_check;
mod leftovers;
mod screening;
mod verdicts;

pub use accept::accept;
