//! Starts a new run, or takes up one that has stopped, up to the point where the loop can drive it.

pub mod launch;
pub mod options;
mod preflight;
pub mod rehearsal;
pub mod resume;
pub mod ticket;
pub mod versions;
