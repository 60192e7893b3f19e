//! The state of a run, as a fold over its events, and what to do next.
//!
//! Pure and synchronous: it knows nothing of clocks, files or processes. No event costs time in
//! proportion to the number of steps, except one that adds or redoes them.

mod changes;
mod failure;
mod fold;
mod graph;
mod landing;
mod last_check;
mod node;
mod schedule;
mod settle;
mod spending;
mod state;
#[cfg(test)]
mod tests;

pub use landing::Arrival;
pub use last_check::LAST_CHECK;
pub use node::{Feedback, Miss, Node, Phase, USER};
pub use schedule::{Action, Situation};
pub use spending::Spending;
pub use state::{Place, State, Step};
