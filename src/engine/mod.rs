//! The state of a run, as a fold over its events, and what to do next.
//!
//! Pure and synchronous: it knows nothing of clocks, files or processes. No event costs time in
//! proportion to the number of steps, except one that adds or redoes them.
//!
//! [`State`] is the one type that changes. `state.rs` answers questions about it, and `schedule.rs`
//! picks the next [`Action`]. Every event enters through `fold.rs`, which calls on a file of rules
//! for each topic: `attempts`, `settle`, `answers`, `failure`, `landing`, `last_check`, `graph`,
//! `reset`, `reload`, `edits` and `finally`. All of them change a step's phase through
//! `transition.rs`.

mod action;
mod answers;
mod attempt_record;
mod attempts;
mod branch;
mod branch_state;
mod changes;
mod closing;
mod contest;
mod detail;
mod edits;
mod failed_repos;
mod failure;
mod fallback;
mod feedback;
mod finally;
mod fold;
mod follow_up;
mod graph;
mod handover;
mod indexes;
mod landing;
mod last_check;
mod obstacle;
mod pending_landing;
mod phase;
mod place;
mod reload;
mod remote;
mod reset;
mod schedule;
mod settle;
mod situation;
mod spending;
mod state;
mod step;
mod step_state;
#[cfg(test)]
mod tests;
mod transition;
mod working_time;

pub use action::Action;
pub use attempt_record::AttemptRecord;
pub use branch_state::BranchState;
pub use feedback::{Feedback, Miss, USER};
pub use handover::Handover;
pub use last_check::LAST_CHECK;
pub use pending_landing::PendingLanding;
pub use phase::Phase;
pub use place::Place;
pub use situation::Situation;
pub use spending::Spending;
pub use state::State;
pub use step::Step;
pub use step_state::StepState;
