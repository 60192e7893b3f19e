//! In a run over several repos, one whose delivery fails is passed over, and the others go on.

use crate::attempt::Unready;
use crate::engine::State;
use crate::model::{Event, Failure, RepoId};
use crate::process::Launcher;
use crate::run::recorder::Recorder;
use crate::text::{slug, some_of};
use anyhow::{Error, Result, ensure};

pub fn failure_of(error: &Error) -> Failure {
    let log = error
        .downcast_ref()
        .and_then(|Unready(failure)| failure.log.clone());
    Failure::new(format!("{error:#}")).with_log(log)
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
