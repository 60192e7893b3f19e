//! Decides whether an attempt's work is accepted.

mod accept;
mod criteria;
mod judge;
mod last_check;
mod leftovers;
mod screening;
mod test_review;
mod verdicts;

pub use accept::accept;
pub use test_review::is_proof_stale;
