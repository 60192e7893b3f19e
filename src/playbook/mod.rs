//! Finds, parses, merges and checks a playbook. Gives a [`Plan`] in which every name is resolved,
//! or diagnostics. Knows nothing of running.

mod answer_schema;
mod check;
pub mod detect;
mod edits;
mod extends;
mod input;
mod items;
mod keys;
mod library;
mod plan;
pub mod powers;
pub mod rehearsal;
mod setting;
mod subagent;

pub use answer_schema::{AnswerSchema, extract_json};
pub use check::{BRIEF, FLOW_TEMPLATES, JUDGE, MAX_STEPS, check, load};
pub use edits::Edits;
pub use extends::merged;
pub use items::{Task, read_tasks};

pub use keys::{CriterionKeys, InputKeys, PlaybookKeys, RoleKeys, StepKeys};
pub use library::{Library, Origin, is_toml, stem};
pub use plan::{Loaded, Plan, Reads, Step};
pub use setting::{Command, Renderer};
pub use subagent::Subagent;
