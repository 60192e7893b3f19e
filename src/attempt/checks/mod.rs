//! Runs the project's checks so that nothing but the delivered files can help them.
//!
//! They run in a check tree, which is a worktree that no agent works in. A verdict is about the
//! content that it was reached on, and a failure is compared with the base before anyone is blamed.

mod base;
mod blame;
mod early;
mod in_checkout;
mod memory;
mod merged;
mod missing;
mod passes;
mod quarantine;
mod runner;
mod subject;
mod tree;
mod trial;
mod turns;
mod verdicts;

pub use early::EarlyBase;
pub use memory::{CheckMemory, CheckResult, Passed};
pub use merged::{MergeVerdict, check_merge};
pub use quarantine::{end_quarantine, restore_moved_files};
pub use subject::Subject;
pub use trial::{Trial, TrialRun};
pub use verdicts::{Checked, check_work, checked_files};
