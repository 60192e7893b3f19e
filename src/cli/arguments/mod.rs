//! The arguments that several commands take.

pub mod complete;
mod flags;
mod run_arg;

pub use flags::{Flags, dollars, queue_name};
pub use run_arg::RunArg;
