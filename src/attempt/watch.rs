//! Makes what a formatter or an install does to a step's files part of that step's work.

use crate::attempt::dependencies::changed_manifests;
use crate::attempt::{Attempt, CommandRunner, StepChanges};
use crate::model::{Change, Event, Scope, Work, net};
use crate::workspace::{CancelFlag, FileWatch, Landing, blocking};
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::Path;

/// Watches the files of a step's work while its criteria run, since a formatter or an install may
/// change them. It holds `None` if there are no files to watch.
#[derive(Default)]
pub struct WorkWatch(Option<FileWatch>);

impl WorkWatch {
    pub async fn start(
        attempt: &Attempt<'_>,
        runner: &CommandRunner,
        changes: &StepChanges<'_>,
    ) -> Result<Self> {
        let paths = watched_paths(attempt, runner, changes);
        if paths.is_empty() {
            return Ok(Self(None));
        }
        let tree = match &runner.worktree {
            Some(tracked) => tracked.tree.clone(),
            None => attempt.checkout().await?,
        };
        let watch = blocking(move || FileWatch::start(tree, paths)).await?;
        Ok(Self(Some(watch)))
    }

    /// Adds any change to the watched files to the step's work. Returns whether there was one.
    pub async fn amend(
        &mut self,
        attempt: &Attempt<'_>,
        work: &mut StepChanges<'_>,
    ) -> Result<bool> {
        let Some(mut watch) = self.0.take() else {
            return Ok(false);
        };
        let (changes, watch) = blocking(move || Ok((watch.changes()?, watch))).await?;
        self.0 = Some(watch);
        if changes.is_empty() {
            return Ok(false);
        }
        work.amend(&changes);
        attempt.sink.record(Event::Amended {
            step: attempt.step().into(),
            changes,
        })?;
        if let Some(patch) = work.patch.clone().filter(|_| !work.unlanded.is_empty()) {
            let folder = attempt.folder().clone();
            let kept = work.unlanded.clone();
            blocking(move || folder.write_patch(&patch, &kept)).await?;
        }
        Ok(true)
    }
}

/// The files whose changes by a criterion or an install become part of the work.
pub fn watched_paths(
    attempt: &Attempt,
    runner: &CommandRunner,
    changes: &StepChanges,
) -> Vec<String> {
    let mut paths = lock_files(attempt, runner, changes);
    if attempt.request.workspace.is_writer() {
        paths.extend(changes.paths().into_iter().map(String::from));
    } else if matches!(attempt.request.work, Work::LastCheck(_)) {
        paths.extend(attempt.run_changes().into_iter().map(|change| change.path));
    }
    paths.into_iter().collect()
}

/// Makes in the tree at `dir` the changes that checks or an install have made in a check tree, unless
/// someone has just changed those files there.
pub async fn copy_changes(attempt: &Attempt<'_>, dir: &Path, changes: &[Change]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let folder = attempt.folder();
    let staging = format!("checked-{}", attempt.step_number());
    let landing = Landing {
        blobs: folder.blobs(),
        dir: dir.into(),
        staging: folder.scratch().join(staging),
        changes: net(changes),
    };
    let report = blocking(move || {
        landing.stage(&CancelFlag::default())?;
        let report = landing.commit()?;
        landing.clear()?;
        Ok(report)
    })
    .await?;
    for warning in report.leftovers.warnings() {
        attempt.warn(warning)?;
    }
    if let Some(obstruction) = report.obstruction {
        attempt.warn(format!("a change by the checks is left out: {obstruction}"))?;
    }
    Ok(())
}

/// The lock files that an install may rewrite, because the run or the step has changed a manifest.
fn lock_files(
    attempt: &Attempt,
    runner: &CommandRunner,
    changes: &StepChanges,
) -> BTreeSet<String> {
    let mut locks = match attempt.terms().scope() {
        Some(scope) => scope.locks_of(changes.paths().into_iter()),
        None if runner.worktree.is_some() => BTreeSet::new(),
        None => {
            let manifests = changed_manifests(&attempt.request.tooling, &attempt.run_changes());
            Scope::default().locks_of(manifests.iter().map(String::as_str))
        }
    };
    locks.retain(|lock| runner.root.join(lock).is_file());
    locks
}
