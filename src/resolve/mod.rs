//! Joins a run's state to its playbook, and works out from the two what a step is to do: its terms
//! for the engine, its brief, and the request for its attempt. It starts nothing and records
//! nothing.

mod agents;
mod blueprint;
mod definition;
mod delivery;
mod instance;
mod names;
mod planning;
mod preview;
mod requests;
mod resolver;
mod variables;
mod workers;

pub use blueprint::{blueprint, notes};
pub use definition::{Definition, sandbox};
pub use delivery::{
    commit_message, for_comment, merge_message, proof_caveat, pull_request_body, review_replies,
    with_proof,
};
pub use names::context::summary;
pub use names::diff::diff_file;
pub use names::review::answered_comments;
pub use planning::added_task::{AddedTask, added_task, full_id};
pub use planning::prepare::{open, prepare};
pub use preview::{
    Row, check_contests, foreseen_brief, is_ruled_out, listed_repos, rows, writers_in_checkout,
};
pub use requests::acceptance::check_edited;
pub use requests::request::{
    last_check_request, request, tree_request, verdict_request, workspace_request,
};
pub use resolver::Resolver;
pub use variables::secret_variables;
pub use workers::is_remote;
