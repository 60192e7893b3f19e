//! Finds, parses, merges and checks a playbook. Gives a [`Plan`] in which every name is resolved,
//! or diagnostics. Knows nothing of running.

mod check;
pub mod detect;
mod edits;
mod extends;
mod keys;
mod library;
mod plan;
pub mod powers;
pub mod rehearsal;
mod subagent;

pub use check::{check, load};
pub use edits::Edits;
pub use extends::merged;
pub use keys::{CriterionKeys, InputKeys, PickJudge, PlaybookKeys, RoleKeys, StepKeys};
pub use library::{Library, Origin, is_toml, stem};
pub use plan::{Loaded, Plan, PlannedStep, Reads};
pub use subagent::Subagent;
