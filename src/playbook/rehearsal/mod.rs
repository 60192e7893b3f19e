//! `rehearsals/NAME.toml`: a run of a playbook with scripted agents.

mod keys;
mod rehearsal;

pub use keys::{ExpectKeys, RehearsalKeys, SampleKeys};
pub use rehearsal::Rehearsal;
