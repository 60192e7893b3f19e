//! `flow watch`. Each look reads the runs and the forge, and `decide.rs` says what is due. Every
//! piece of work is an ordinary detached run.

mod action;
mod allowance;
mod conversation;
mod decide;
mod follow_up;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod look;
mod memory;
mod notes;
mod runs;
mod settings;
mod sight;
#[cfg(test)]
mod tests;
mod ticket;
mod watcher;

pub use settings::WatchSettings;
pub use watcher::{Schedule, watch};
