//! The state of a run, as a fold over its events, and what to do next.
//!
//! The engine is pure and synchronous: it reads no clock or file, and starts no process. No event
//! costs time in proportion to the number of steps, except one that adds or redoes them.
//!
//! [`State`] is made of a [`Graph`] of steps and one small type for each other topic. Every event
//! enters through `fold.rs`, which calls the functions in `rules/` where an event touches several
//! topics. `schedule.rs` picks the next [`Action`].

mod branches;
mod changes;
mod clock;
pub mod editable;
mod finally;
mod fold;
mod graph;
mod last_checks;
mod proofs;
mod remarks;
mod rules;
mod schedule;
mod state;
mod step;
#[cfg(test)]
mod tests;
mod totals;

pub use branches::BranchState;
pub use graph::{Destination, Graph};
pub use last_checks::{LAST_CHECK, verdicts_by_content};
pub use proofs::{
    edited_tests, latest_proof, proof_in, proof_to_tell, run_edited_tests, run_proof,
    run_proof_to_tell,
};
pub use schedule::{Action, Situation};
pub use state::{PendingLanding, State};
pub use step::{AttemptRecord, Feedback, Handover, Miss, Phase, Spending, Step, StepState, USER};
pub use totals::{Totals, steps_of_all_rounds, totals};
