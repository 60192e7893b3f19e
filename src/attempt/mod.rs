//! Carries out one attempt: a [`Request`](crate::model::Request) goes in, and a
//! [`Report`](crate::model::Report) comes out.
//!
//! It knows nothing of the run's state, journal or playbook. What it needs of its machine is in the
//! [`Host`], and what must be known before it ends goes out through a [`Sink`].

mod accept;
mod agent;
mod ask_judge;
mod attempt;
mod carry_out;
mod chore;
mod command;
mod confinement;
mod control;
mod conversation;
mod dependencies;
mod hint;
mod host;
mod lease;
mod log;
mod pick;
mod process;
mod shell;
mod sink;
mod step_changes;
mod unready;
mod workspace;

pub use carry_out::{destination, report_of, run};
pub use chore::Chore;
pub use confinement::Enclosure;
pub use control::{Control, MemberListener};
pub use dependencies::{changed_manifests, is_known_to_be_installed};
pub use host::Host;
pub use lease::{StartingPoint, Workspaces, close_group, measure_leftover};
pub use process::shell_job;
pub use sink::Sink;
pub use unready::Unready;
