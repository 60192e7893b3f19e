//! Starts, watches and ends process trees. Knows nothing of what they run.
//!
//! Every child runs under a supervisor: a long-lived copy of flow that holds one tree at a time and
//! ends it when the child exits, when told to, or when flow is gone.

mod clock;
mod job;
mod launcher;
pub mod mark;
pub mod open_files;
mod pool;
pub mod supervisor;
pub mod tree;
pub mod wire;

pub use clock::Clock;
pub use job::{Environment, Exit, Job, Limits, Next, Stream, Wrapper};
pub use launcher::{Cancel, Launcher};
pub use mark::Mark;
pub use pool::{LocalVariables, Pool, own_program};
