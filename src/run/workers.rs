//! What a run needs to know of its workers, outside any attempt.

use super::block_on;
use crate::engine::State;
use crate::git::{self, Git};
use crate::remote;
use anyhow::Result;

/// What the lines that a run opens with say about its workers.
pub struct WorkerSummary {
    pub address: String,
    /// The files of the checkout that git does not track, and that workers get all the same.
    pub untracked: Vec<String>,
}

impl WorkerSummary {
    /// Summarises the run's workers, if it has any. It fails if their server cannot be used.
    pub(super) fn check(state: &State) -> Result<Option<Self>> {
        if state.settings.overrides.workers.is_none() {
            return Ok(None);
        }
        let address = block_on(remote::check())?;
        let root = &state.header.project.root;
        let mut untracked = Vec::new();
        if state.header.branch.is_none() && git::is_repo(root) {
            let list = [
                "ls-files",
                "-z",
                "--others",
                "--exclude-standard",
                "--directory",
                "--no-empty-directory",
            ];
            let paths = Git::at(root).bytes(&list)?;
            untracked.extend(git::fields(&paths).map(|path| String::from_utf8_lossy(path).into()));
        }
        Ok(Some(Self { address, untracked }))
    }
}

/// Cancels the attempts that a dead process had sent to workers. It gives a warning if it cannot.
pub(super) async fn cancel_on_workers(activities: &[String]) -> Option<String> {
    if activities.is_empty() {
        return None;
    }
    let error = remote::cancel_activities(activities).await.err()?;
    Some(format!(
        "attempts may still be at work on workers, since they cannot be told to stop: {error:#}"
    ))
}
