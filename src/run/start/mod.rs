//! Starts a new run, or takes up one that has stopped, up to the point where the loop can drive it.

pub mod agent_programs;
pub mod choose;
pub mod description;
mod earlier_runs;
pub mod launch;
pub mod options;
mod preflight;
pub mod rehearsal;
pub mod resume;
pub mod stages;
mod ticket;
pub mod versions;

pub use ticket::forge_settings;
