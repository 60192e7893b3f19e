//! Runs the real binary as a user would, in a world of its own.
//!
//! ```ignore
//! let sandbox = Sandbox::new().playbook("greet", "…").agent("echo hello").git();
//! sandbox.run(&["run", "greet"]).code(0).stdout_has("hello");
//! assert_eq!(sandbox.status()["status"], "succeeded");
//! insta::assert_snapshot!(sandbox.run(&["runs"]), @"…");
//! ```

#![allow(
    dead_code,
    unused_imports,
    reason = "a toolbox: not every tool has a test that needs it"
)]

mod address;
mod agents;
mod background;
pub mod browser;
mod confined;
mod detached;
pub mod forge;
mod issuer;
pub mod model;
mod outcome;
mod processes;
mod registry;
mod repo_kind;
mod sandbox;
mod terminal;
pub mod tools;
mod wait;

pub use address::free_address;
pub use agents::{Agent, pinned_version};
pub use background::Background;
pub use confined::{confined, for_each_user, is_confined};
pub use detached::Detached;
pub use issuer::Issuer;
pub use outcome::Outcome;
pub use processes::{descendants, is_alive};
pub use registry::Registry;
pub use repo_kind::RepoKind;
pub use rustix::process::Signal;
pub use sandbox::Sandbox;
pub use tools::installed;
pub use wait::{wait_for, wait_until};

/// The seeds of a property test. `FLOW_SEEDS` asks for others than the `quick` few, as in `0..200`.
pub fn seeds(quick: std::ops::Range<u64>) -> std::ops::Range<u64> {
    std::env::var("FLOW_SEEDS").map_or(quick, |range| {
        let (first, end) = range.split_once("..").expect("FLOW_SEEDS is a range");
        first.parse().unwrap()..end.parse().unwrap()
    })
}
