//! Carries out one attempt: a [`Request`](crate::model::Request) goes in, and a
//! [`Report`](crate::model::Report) comes out.
//!
//! It knows nothing of the run's state, journal or playbook. What it needs of its machine is in the
//! [`Host`], and what must be known before it ends goes out through a [`Sink`].

mod accept;
mod agent;
mod attempt;
mod carry_out;
mod checks;
mod command;
mod confinement;
mod control;
mod conversation;
mod cut_short;
mod dependencies;
mod host;
mod log;
mod pick;
mod proof;
mod step_changes;
mod tree_operations;
mod trees;
mod watch;
mod workspace;

pub(crate) use attempt::Attempt;
pub use attempt::Unready;
pub use carry_out::{destination, has_verdict, report_of, run};
pub use checks::{MergeVerdict, check_merge, restore_moved_files};
pub use confinement::OpenSandbox;
pub use control::{Control, Sink, TeamCallHandler};
pub use dependencies::{changed_manifests, is_known_to_be_installed};
pub use host::Host;
pub(crate) use log::Log;
pub use log::shell_job;
pub(crate) use step_changes::StepChanges;
pub use tree_operations::TreeOperations;
pub use trees::{Workspaces, close_group, measure_leftover};
pub(crate) use workspace::{CommandRunner, Workspace};
#[cfg(any(test, feature = "fuzz"))]
pub use {dependencies::fuzz_python, proof::fuzz::declarations as fuzz_declarations};
