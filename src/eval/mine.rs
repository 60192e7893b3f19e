//! Finds the commits that make cases, by running their tests.

use super::case::Case;
use super::recipe::Recipe;
use super::shell::{FailedCommand, RepoShell, supervised};
use super::throwaway::ThrowawayRepo;
use super::{CaseFile, Commit, Dropped, EvalPaths, ProjectFiles};
use crate::config::Config;
use crate::disk::{Temporary, refuse_links, remove_all};
use crate::git::Git;
use crate::model::Sandbox;
use crate::process::Launcher;
use anyhow::Result;
use futures_util::{StreamExt, stream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub struct Miner<'a> {
    pub paths: &'a EvalPaths,
    pub file: &'a CaseFile,
    pub config: &'a Config,
    pub project_files: Arc<ProjectFiles>,
    /// The checks to use in place of the project's, if the user gave any.
    pub checks: Option<Vec<String>>,
    pub sandbox: Option<Sandbox>,
    pub timeout: Duration,
    pub parallel: usize,
}

impl Miner<'_> {
    /// Adds each case to the file as it is found. `hear` is told of each commit, and why it was
    /// dropped if it was.
    pub fn mine(
        &self,
        commits: &[Commit],
        mut on_result: impl FnMut(&Commit, Option<Dropped>),
    ) -> Result<()> {
        let _lock = self.paths.lock()?;
        refuse_links(&self.paths.checkout, &self.paths.case_file)?;
        supervised(self.paths, async |launcher| {
            let mut findings = stream::iter(commits)
                .map(|commit| async move { (commit, self.examine(commit, launcher).await) })
                .buffered(self.parallel);
            while let Some((commit, finding)) = findings.next().await {
                let finding = finding?;
                if let Ok(case) = &finding {
                    self.file.add(case)?;
                }
                on_result(commit, finding.err());
            }
            Ok(())
        })
    }

    /// The folder with a log for each commit whose tests were run.
    pub fn logs(&self) -> PathBuf {
        self.paths.results.join("mining")
    }

    async fn examine(&self, commit: &Commit, launcher: &Launcher) -> Result<Result<Case, Dropped>> {
        if self.file.knows(&commit.id) {
            return Ok(Err(Dropped::Known));
        }
        let source = Git::at(&self.paths.checkout);
        let (case, others) = match commit.candidate(&source)? {
            Ok(candidate) => candidate,
            Err(dropped) => return Ok(Err(dropped)),
        };
        let folder = Temporary::new("mine")?;
        let root = folder.path().canonicalize()?.join(self.paths.repo_name());
        let repo = ThrowawayRepo { root, source };
        repo.create(&case.base, &self.project_files).await?;
        let shell = RepoShell::new(launcher, &repo.root, self.sandbox.as_ref(), self.timeout)?;
        let log = self.logs().join(format!("{}.log", commit.short_id()));
        remove_all(&log)?;
        self.prove(case, others, &repo, &shell, &log).await
    }

    /// Proves that the case's tests fail before the commit and pass after it. The repo is taken
    /// from the parent to the commit, as a flawless contender would take it.
    async fn prove(
        &self,
        mut case: Case,
        others: Vec<String>,
        repo: &ThrowawayRepo,
        shell: &RepoShell,
        log: &Path,
    ) -> Result<Result<Case, Dropped>> {
        let drop_for = |failed: FailedCommand, dropped| match failed.is_timeout() {
            true => Ok(Err(Dropped::Timeout)),
            false => Ok(Err(dropped)),
        };
        let recipe = match Recipe::install(shell, self.config, log).await? {
            Ok(recipe) => recipe,
            Err(failed) => return drop_for(failed, Dropped::InstallFailed),
        };
        let offered = self.checks.as_ref().unwrap_or(&recipe.checks);
        if offered.is_empty() {
            return Ok(Err(Dropped::NoCheck));
        }

        // A check that fails already, as an old linter may, says nothing of the new tests.
        let mut checks = Vec::new();
        for check in offered {
            match shell.run(std::slice::from_ref(check), log).await? {
                None => checks.push(check.clone()),
                Some(failed) if failed.is_timeout() => return Ok(Err(Dropped::Timeout)),
                Some(_) => {}
            }
        }
        if checks.is_empty() {
            return Ok(Err(Dropped::FailedBefore));
        }

        repo.restore_tests(&case).await?;
        match shell.run(&checks, log).await? {
            None if checks.len() < offered.len() => return Ok(Err(Dropped::FailedBefore)),
            None => return Ok(Err(Dropped::PassesWithout)),
            Some(failed) if failed.is_timeout() => return Ok(Err(Dropped::Timeout)),
            Some(_) => {}
        }

        repo.copy_from_reference(&case, others.clone()).await?;
        if let Some(failed) = recipe.reinstall_if_needed(shell, &others, log).await? {
            return drop_for(failed, Dropped::InstallFailed);
        }
        for dropped in [Dropped::FailsWith, Dropped::Flaky] {
            if let Some(failed) = shell.run(&checks, log).await? {
                return drop_for(failed, dropped);
            }
        }
        case.check = (checks != recipe.checks).then_some(checks);
        Ok(Ok(case))
    }
}
