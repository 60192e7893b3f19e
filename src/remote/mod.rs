//! Attempts on other machines. Each is one standalone activity of Temporal, which a worker takes
//! and carries out with the same code as a local attempt.
//!
//! `client.rs` is the run's side, and `worker/` the other. A build without the feature `temporal`
//! has `absent.rs` in place of all this.

mod client;
mod follow;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod inputs;
mod interface;
mod messages;
mod packer;
mod parcel;
mod server;
mod vet;
mod worker;

pub use client::{WorkerClient, cancel_activities, check};
pub use interface::{RemoteAttempt, WorkerOptions};
pub use worker::work;
