//! In a run over several repos, one whose delivery fails is passed over, and the others go on.

use crate::attempt::Unready;
use crate::engine::State;
use crate::model::{Event, Failure, RepoId};
use crate::process::Launcher;
use crate::run::recorder::Recorder;
use crate::text::{slug, some_of};
use anyhow::{Error, Result, ensure};
use std::fmt;

/// Ends a delivery that has not failed: the run has more to do first, and then delivers anew.
#[derive(Debug)]
pub struct Postponed;

impl fmt::Display for Postponed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("the delivery is postponed")
    }
}

pub fn failure_of(error: &Error) -> Failure {
    let known = error.downcast_ref().map(|Unready(failure)| failure);
    Failure::new(format!("{error:#}"))
        .with_log(known.and_then(|failure| failure.log.clone()))
        .with_cause(known.and_then(|failure| failure.cause))
}

/// Records a failure against `repo` alone. It is returned as an error if the run has no other repo,
/// or is being stopped.
pub fn record_repo_failure<T>(
    recorder: &Recorder,
    launcher: &Launcher,
    repo: &RepoId,
    done: Result<T>,
) -> Result<Option<T>> {
    match done {
        Err(error) if error.is::<Postponed>() => Err(error),
        Err(error) if recorder.read(State::has_several_branches) && !launcher.is_cancelled() => {
            recorder.record(Event::Undelivered {
                repo: repo.clone(),
                failure: failure_of(&error),
            })?;
            Ok(None)
        }
        done => done.map(Some),
    }
}

/// Fails if any repo has been passed over.
pub fn check_all_delivered(state: &State) -> Result<()> {
    let refused = state
        .branches
        .iter()
        .filter(|(_, branch)| branch.refusal.is_some());
    let names = some_of(refused.map(|(repo, _)| &state.header.facts(repo).name));
    ensure!(
        names.is_empty(),
        "the work in {names} could not be delivered"
    );
    Ok(())
}

/// Names the log of a `task`, such as a push. Each repo has its own.
pub fn log_name(recorder: &Recorder, task: &str, repo: &RepoId) -> String {
    let RepoId::Named(name) = repo else {
        return format!("logs/{task}.log");
    };
    // The repo's position is in the file name, since two repos may have the same slug.
    let position = recorder.read(|state| state.header.repos.get_index_of(name));
    format!(
        "logs/{task}.{}-{}.log",
        position.unwrap_or_default() + 1,
        slug(name)
    )
}
