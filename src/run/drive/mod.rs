//! Drives a run that this process owns: the loop, and the work that the loop starts.

mod admission;
mod branch_actions;
mod budget;
pub mod dispatcher;
pub mod driver;
pub mod finish;
pub mod land;
mod last_check;
pub mod memory;
