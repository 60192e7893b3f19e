//! Starts, watches and ends process trees. Knows nothing of what they run.
//!
//! Every child runs under a supervisor: a long-lived copy of flow that holds one tree at a time and
//! ends it when the child exits, when told to, or when flow is gone.

mod clock;
mod launcher;
pub mod mark;
pub mod open_files;
mod pool;
pub mod supervisor;
pub mod tree;
mod wire;

pub use clock::Clock;
pub use launcher::{Cancel, Exit, Launcher, Limits, Next, Stream};
pub use mark::Mark;
pub use pool::{LocalVariables, Pool};
pub use wire::{Environment, Job};
