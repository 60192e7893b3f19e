//! A run from its start to its end: start, resume, drive, land, recover, undo and clean.
//!
//! It prints nothing and asks nobody. A front end, such as the command line, passes in callbacks
//! for events and questions.

mod branch;
mod clean;
mod clones;
mod detach;
mod drive;
mod input;
mod live_run;
mod publish;
mod recorder;
mod recover;
#[cfg(test)]
mod round_trip;
mod runtime;
mod start;
mod stored_playbook;
mod undo;
mod workers;

pub use branch::BranchRequest;
pub use clean::{KeepReason, clean};
pub use detach::{DETACHED_ARGUMENT, DetachCaller, detach};
pub use drive::driver::drive;
pub use drive::finish::{Ending, PendingInstall};
pub use drive::memory;
pub use input::early_answer::EarlyAnswer;
pub use input::instructions::{MAX_MESSAGE, find_step, send_instruction};
pub use input::target::{RunCommand, find_target, refuse_own_steps};
pub use live_run::{LiveRun, OwnedRun};
pub use runtime::{Failed, block_on, with_launcher};
pub use start::agent_programs::{check_in_sandbox, check_own_sandbox};
pub use start::choose::{choose_playbook, detect_playbook};
pub use start::description::{BranchChoice, RunDescription};
pub use start::forge_settings;
pub use start::launch::{Launch, TASK_PLACEHOLDER};
pub use start::options::{Frontend, Options, limits};
pub use start::rehearsal::RehearsalRun;
pub use start::resume::{ResumeDescription, Resumption, resume};
pub use start::stages::{prepare, preview};
pub use start::versions::is_users_program;
pub use stored_playbook::{stored_definition, stored_playbook};
pub use undo::{Undo, Undone};
