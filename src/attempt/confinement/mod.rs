//! Says what the programs of an attempt may reach, if its run is in the sandbox.

mod agent;
mod enclosure;
mod shared;

pub use agent::ConfinedAgent;
pub use enclosure::{Enclosure, HINT, TEAM_SOCKET};
pub use shared::SharedMounts;
