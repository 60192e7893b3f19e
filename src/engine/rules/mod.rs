//! What follows from the events that touch several topics of a run's state.
//!
//! `redo.rs` forgets results, and `settle.rs` carries a step's end to the steps around it. The other
//! files each handle one family of events, and build on those two.

pub mod answers;
pub mod attempts;
pub mod contests;
pub mod delivery;
pub mod lifecycle;
pub mod plan;
mod redo;
pub mod settle;
pub mod work;
