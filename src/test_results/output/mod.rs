//! Reads the tests out of a check's log. Each runner's format has a file.

mod build;
mod cargo;
mod go;
mod jest;
mod log;
mod mocha;
mod nextest;
mod node_spec;
mod node_tap;
mod pytest;
mod runner;
mod unittest;
mod vitest;

pub use build::Build;
pub use log::read;
