//! The arguments that several commands take.

pub mod complete;
mod flags;
mod run_arg;

pub use flags::Flags;
pub use run_arg::RunArg;
