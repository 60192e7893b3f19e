//! Starts, watches and ends process trees. Knows nothing of what they run.
//!
//! Every child runs under a supervisor: a long-lived copy of flow that holds one tree at a time and
//! ends it when the child exits, when told to, or when flow is gone.

mod clock;
mod environment;
mod exit;
mod job;
mod launcher;
mod limits;
pub mod mark;
pub mod open_files;
mod output;
mod pool;
pub mod supervisor;
pub mod tree;
mod wire;

pub use clock::Clock;
pub use environment::Environment;
pub use exit::Exit;
pub use job::Job;
pub use launcher::{Cancel, Launcher, Next, Stream};
pub use limits::Limits;
pub use mark::Mark;
pub use pool::{LocalVariables, Pool};
