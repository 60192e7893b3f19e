//! Measures playbooks on cases from a repo's own history. It prints nothing and asks nobody.
//!
//! A [`Miner`] finds cases, and an [`Evaluation`] tries each [`Contender`] on each of them. A trial
//! is an ordinary `flow run`, in a repo of its own.

mod case;
mod case_file;
mod commit;
mod contender;
mod evaluation;
mod mine;
mod paths;
mod project_files;
mod recipe;
mod results;
mod score;
mod shell;
mod statistics;
mod throwaway;
mod trial;
mod trial_folder;
pub mod view;

pub use case_file::{CaseFile, CaseFileKeys};
pub use commit::{Commit, Dropped};
pub use contender::Contender;
pub use evaluation::{EvalOptions, Evaluation};
pub use mine::Miner;
pub use paths::EvalPaths;
pub use project_files::ProjectFiles;
pub use results::{Grade, TrialResult};
pub use shell::Interrupted;
pub use trial_folder::remove_abandoned_trials;
