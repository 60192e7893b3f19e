//! Joins a run's state to its playbook, and works out from the two what a step is to do: its terms
//! for the engine, its brief, and the request for its attempt. It starts nothing and records
//! nothing.

mod acceptance;
mod account;
mod added_task;
mod agent;
mod answer_file;
mod blueprint;
mod brief;
mod contest;
mod context;
mod conversation;
mod definition;
mod delivery;
mod diff;
mod fallback;
mod feedback;
mod inherited;
mod instance;
mod needs;
mod prepare;
mod preview;
mod repos;
mod request;
mod resolver;
mod results;
mod role;
mod sandbox;
mod spec;
mod tasks;
mod terms;
mod workers;
mod workspace;

pub use acceptance::check_edited;
pub use added_task::{AddedTask, added_task, full_id};
pub use blueprint::{blueprint, notes};
pub use context::summary;
pub use definition::Definition;
pub use delivery::{commit_message, pull_request_body};
pub use diff::diff_file;
pub use prepare::{open, prepare};
pub use preview::{Row, check_contests, foreseen_brief, is_ruled_out, rows, writers_in_checkout};
pub use repos::listed_repos;
pub use request::{chore_request, last_check_request, request};
pub use resolver::Resolver;
pub use sandbox::sandbox;
pub use workers::is_remote;
pub use workspace::workspace_request;
