//! `flow worker`: takes attempts from a queue, and carries them out on this machine.

mod adapt;
mod checkout;
mod folders;
mod heartbeat;
mod job;
mod poll;
mod results;
mod worker;

pub use poll::work;
