use crate::attempt::attempt::Attempt;
use crate::attempt::dependencies::changed_manifests;
use crate::attempt::shell::Shell;
use crate::attempt::step_changes::StepChanges;
use crate::model::{Event, Scope, Work};
use crate::workspace::{FileWatch, blocking};
use anyhow::Result;
use std::collections::BTreeSet;

/// Follows the files of a step's work while its criteria run, since a formatter or an install may
/// change them.
#[derive(Default)]
pub struct WorkWatch(Option<FileWatch>);

impl WorkWatch {
    pub async fn start(
        attempt: &Attempt<'_>,
        shell: &Shell,
        changes: &StepChanges<'_>,
    ) -> Result<Self> {
        let mut paths = lock_files(attempt, shell, changes);
        if attempt.request.workspace.is_writer() {
            paths.extend(changes.paths().into_iter().map(String::from));
        } else if matches!(attempt.request.work, Work::LastCheck(_)) {
            paths.extend(attempt.run_changes().into_iter().map(|change| change.path));
        }
        if paths.is_empty() {
            return Ok(Self(None));
        }
        let tree = match &shell.worktree {
            Some(lease) => lease.tree.clone(),
            None => attempt.workspaces().checkout(attempt.repo()).await?,
        };
        let watch = blocking(move || FileWatch::start(tree, paths.into_iter().collect())).await?;
        Ok(Self(Some(watch)))
    }

    /// Makes what has happened to those files a part of the step's work. Whether anything had.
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
        if let Some(patch) = work.patch.clone().filter(|_| !work.kept.is_empty()) {
            let folder = attempt.folder().clone();
            let kept = work.kept.clone();
            blocking(move || folder.write_patch(&patch, &kept)).await?;
        }
        Ok(true)
    }
}

/// Those that an install may change, since the run or the step has changed a manifest.
pub fn lock_files(attempt: &Attempt, shell: &Shell, changes: &StepChanges) -> BTreeSet<String> {
    let locks = match attempt.terms().scope() {
        Some(scope) => scope.locks_of(changes.paths().into_iter()),
        None if shell.worktree.is_some() => BTreeSet::new(),
        None => {
            let manifests = changed_manifests(&attempt.request.tooling, &attempt.run_changes());
            Scope::default().locks_of(manifests.iter().map(String::as_str))
        }
    };
    locks
        .into_iter()
        .filter(|lock| shell.root.join(lock).is_file())
        .collect()
}
