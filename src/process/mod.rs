//! Starts, watches and ends process trees. Knows nothing of what they run.
//!
//! Every child runs under a supervisor: a long-lived copy of flow that holds one tree at a time and
//! ends it when the child exits, when told to, or when flow is gone.

mod cancel;
mod clock;
mod connection;
mod environment;
mod exit;
mod held_tree;
mod job;
mod launcher;
mod limits;
mod local_variables;
pub mod mark;
mod next;
pub mod open_files;
mod output;
mod own_program;
mod pool;
mod stream;
pub mod supervisor;
pub mod tree;
pub mod wire;
mod wrapper;

pub use cancel::Cancel;
pub use clock::Clock;
pub use environment::Environment;
pub use exit::Exit;
pub use job::Job;
pub use launcher::Launcher;
pub use limits::Limits;
pub use local_variables::LocalVariables;
pub use mark::Mark;
pub use next::Next;
pub use own_program::own_program;
pub use pool::Pool;
pub use stream::Stream;
pub use wrapper::Wrapper;
