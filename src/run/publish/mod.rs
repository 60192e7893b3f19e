//! Pushes a run's branch, and opens its pull requests.

mod check;
mod deliver;
mod push;
mod target;

pub use check::check;
pub use deliver::publish_all;
