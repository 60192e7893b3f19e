//! The arguments that several commands take.

mod branch_flags;
pub mod complete;
mod flags;
mod forge_flags;
mod run_arg;

pub use branch_flags::BranchFlags;
pub use flags::{Flags, dollars, queue_name};
pub use forge_flags::ForgeFlags;
pub use run_arg::RunArg;
