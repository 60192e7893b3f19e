//! Pushes a run's branch, and opens its pull requests.

mod check;
mod deliver;
mod finished;
mod push;
mod replies;
mod target;

pub use check::{check, read_templates};
pub use deliver::publish_all;
pub use finished::refuse_finished;
