//! Attempts on other machines. Each is one standalone activity of Temporal, which a worker takes
//! and carries out with the same code as a local attempt.
//!
//! `courier.rs` is the run's side, and `worker/` the other. A build without the feature `temporal`
//! has `absent.rs` in place of all this.

mod courier;
mod errand;
mod inputs;
mod messages;
mod packer;
mod parcel;
mod server;
mod vet;
mod watch;
mod worker;
mod worker_options;

pub use courier::{Courier, call_off, check};
pub use errand::Errand;
pub use worker::work;
pub use worker_options::WorkerOptions;
