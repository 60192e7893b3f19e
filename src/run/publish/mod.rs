//! Keeps a run's branch up with the remote, pushes it, and opens its pull requests.

mod catch_up;
mod check;
mod deliver;
mod finished;
mod fresh_start;
mod merging;
mod push;
mod replies;
mod target;
mod upstream;

pub use catch_up::{CatchUp, Upstreams};
pub use check::{check, may_change, read_templates};
pub use deliver::publish_all;
pub use finished::refuse_finished;
pub use fresh_start::start_fresh;
