//! `flow worker`: takes attempts from a queue, and carries them out on this machine.

mod adapt;
mod heartbeat;
mod job;
mod poll;
mod premises;
mod results;
mod stock;
mod worker;

pub use poll::work;
