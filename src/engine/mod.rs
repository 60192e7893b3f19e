//! The state of a run, as a fold over its events, and what to do next.
//!
//! Pure and synchronous: it knows nothing of clocks, files or processes. No event costs time in
//! proportion to the number of steps, except one that adds or redoes them.

mod event;
mod failure;
mod fold;
mod graph;
mod landing;
mod last_check;
mod ledger;
mod node;
mod outcome;
mod question;
mod schedule;
mod settings;
mod settle;
mod spec;
mod state;
#[cfg(test)]
mod tests;

pub use event::{Event, FORMAT, Halt, Record, RunStatus};
pub use landing::Arrival;
pub use last_check::LAST_CHECK;
pub use ledger::{Delta, Spending};
pub use node::{Feedback, Message, Miss, Node, Phase, StepStatus, USER};
pub use outcome::{Answer, Failure, Measure, Outcome, Ruling, Verdict};
pub use question::{MEMORY_GATE, Question, START_GATE, choice};
pub use schedule::{Action, Situation};
pub use settings::{Header, Mode, Overrides, RunLimits, Settings};
pub use spec::{Access, Added, Company, Item, Kind, OnFailure, Spec, Terms};
pub use state::{Idle, Place, State, Step};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
