//! A check tree is a worktree that no agent works in. It has the files of a subject, the user's
//! dependencies or those of `install`, and build caches that only checks have written.

use super::quarantine;
use super::runner::CheckRunner;
use super::subject::{Identity, Subject, Survey};
use crate::attempt::{Attempt, CommandRunner, dependencies, trees};
use crate::workspace::worktree::{FreshWorktree, Quarantine, Worktree, WorktreePool};
use crate::workspace::{Snapshot, blocking};
use anyhow::Result;
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

pub struct CheckTree {
    pub worktree: Worktree,
    pub fresh: FreshWorktree,
    pub identity: Identity,
    /// The files of the tree that this one was filled from.
    pub source_files: Arc<Snapshot>,
    pub quarantine: Quarantine,
    pub must_install: bool,
    /// The paths at which the subject's amendments could not be made.
    pub conflicts: Vec<String>,
}

impl CheckTree {
    /// Copies the subject's files. Call [`Self::set_up`] and [`Self::install`] before any check.
    pub async fn fill(attempt: &Attempt<'_>, subject: &Subject) -> Result<Self> {
        let workspaces = attempt.workspaces();
        let mut worktree = match workspaces.check_spares.take(None, attempt.repo()) {
            Some(worktree) => worktree,
            None => Worktree::new(WorktreePool::for_checks(attempt.checkout_root())?.take()?),
        };
        // What `setup` makes may depend on the files, as generated code does.
        worktree.forget_setup();
        attempt.show_activity("making a tree ready for the checks");

        let no_landing = workspaces.landing_lock.read().await;
        let Survey {
            source,
            options,
            identity,
        } = subject.survey(attempt).await?;
        let source_files = source.files.clone();
        let quarantine = options.quarantine.clone();
        let (worktree, mut fresh) = trees::reset(attempt, worktree, source, options).await?;
        drop(no_landing);

        let (amendments, work) = (subject.amendments.clone(), subject.work.clone());
        let fresh = blocking(move || {
            let conflicts = fresh.amend(&amendments)?;
            if !fresh.provisions.is_bare() {
                touch(&fresh.tree.dir, &work);
            }
            Ok((fresh, conflicts))
        });
        let (fresh, conflicts) = fresh.await?;
        let has_changed_dependencies = quarantine.has_changed_dependencies(attempt.checkout_root());
        Ok(Self {
            worktree,
            fresh,
            conflicts,
            identity,
            source_files,
            quarantine,
            must_install: subject.must_install || has_changed_dependencies,
        })
    }

    pub fn dir(&self) -> &Path {
        &self.fresh.tree.dir
    }

    /// Call this before a step begins in the checkout, on a tree that has just been filled from there.
    pub fn begin_quarantine(&self, attempt: &Attempt) -> Result<()> {
        let mut quarantine = self.quarantine.clone();
        self.worktree
            .begin_quarantine(&self.fresh, &mut quarantine)?;
        quarantine::save(attempt, &quarantine)
    }

    pub async fn set_up(self, attempt: &Attempt<'_>) -> Result<Self> {
        let (worktree, fresh) =
            trees::set_up(attempt, self.worktree, self.fresh, |ran| ran).await?;
        Ok(Self {
            worktree,
            fresh,
            ..self
        })
    }

    pub async fn install(&mut self, attempt: &Attempt<'_>) -> Result<()> {
        if self.must_install {
            self.fresh.provisions.installed.clear();
        }
        dependencies::install_for_checks(attempt, &mut self.fresh).await
    }

    /// Gives a runner for checks in this tree, with the variables and the time limit of `runner`.
    pub fn runner(&self, runner: &CommandRunner) -> CheckRunner {
        CheckRunner::new(runner, self.dir(), Some(self.fresh.provisions.clone()))
    }

    /// Keeps the tree for the next checks of this run.
    pub fn release(self, attempt: &Attempt) -> Result<()> {
        let spares = &attempt.workspaces().check_spares;
        spares.put(None, attempt.repo(), self.worktree)
    }
}

/// Gives files the present time, so that no build output that came from the user looks newer.
pub fn touch<'a>(dir: &Path, paths: impl IntoIterator<Item = &'a String>) {
    let now = SystemTime::now();
    for file in paths.into_iter().map(|path| dir.join(path)) {
        if file.symlink_metadata().is_ok_and(|found| found.is_file()) {
            // A file that cannot be opened is of no use to a build either.
            _ = File::open(file).and_then(|file| file.set_modified(now));
        }
    }
}
