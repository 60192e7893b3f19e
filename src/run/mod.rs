//! A run from its start to its end: start, resume, drive, land, recover, undo and clean.
//!
//! It prints nothing and asks nobody. A front, such as the command line, passes in what it wants to
//! hear and how to ask.

mod admission;
mod branch;
mod chores;
mod clean;
mod clones;
mod detach;
mod dispatcher;
mod driver;
mod early_answer;
mod early_answers;
mod edits;
mod failed;
mod finish;
mod history;
mod kept;
mod land;
mod last_check;
mod launch;
mod live_edits;
mod live_run;
mod meant;
pub mod memory;
mod note;
mod options;
mod orders;
mod overwritten;
mod own_steps;
mod preflight;
mod publish;
mod recorder;
mod recover;
mod rehearsal;
mod resume;
#[cfg(test)]
mod round_trip;
mod runtime;
mod sink;
mod socket;
mod team;
mod ticket;
mod undo;
mod versions;
mod workers;

pub use branch::BranchWish;
pub use clean::{Stake, clean};
pub use detach::{Caller, DETACHED_ARGUMENT, detach};
pub use driver::drive;
pub use early_answer::EarlyAnswer;
pub use failed::Failed;
pub use finish::{Ending, PendingInstall};
pub use kept::kept_playbook;
pub use launch::Launch;
pub use live_run::{LiveRun, OwnedRun};
pub use meant::{Intent, find_meant};
pub use options::{Options, limits};
pub use orders::{MAX_MESSAGE, deliver, find_step};
pub use own_steps::refuse_own_steps;
pub use rehearsal::RehearsalRun;
pub use resume::{Resumption, resume};
pub use runtime::block_on;
pub use ticket::Subject;
pub use undo::{Undo, Undone};
pub use versions::is_users_program;
