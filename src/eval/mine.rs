//! Finds the commits that make cases, by running their tests.

use super::case::Case;
use super::recipe::Recipe;
use super::shell::{Miss, Shell, supervised};
use super::throwaway::Throwaway;
use super::{CaseFile, Commit, Dropped, Kit, Places};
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
    pub places: &'a Places,
    pub file: &'a CaseFile,
    pub config: &'a Config,
    pub kit: Arc<Kit>,
    /// In place of the project's checks.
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
        mut hear: impl FnMut(&Commit, Option<Dropped>),
    ) -> Result<()> {
        let _lock = self.places.lock()?;
        refuse_links(&self.places.checkout, &self.places.case_file)?;
        supervised(self.places, async |launcher| {
            let mut findings = stream::iter(commits)
                .map(|commit| async move { (commit, self.examine(commit, launcher).await) })
                .buffered(self.parallel);
            while let Some((commit, finding)) = findings.next().await {
                let finding = finding?;
                if let Ok(case) = &finding {
                    self.file.add(case)?;
                }
                hear(commit, finding.err());
            }
            Ok(())
        })
    }

    /// It has a log for each commit whose tests were run.
    pub fn logs(&self) -> PathBuf {
        self.places.results.join("mining")
    }

    async fn examine(&self, commit: &Commit, launcher: &Launcher) -> Result<Result<Case, Dropped>> {
        if self.file.knows(&commit.id) {
            return Ok(Err(Dropped::Known));
        }
        let source = Git::at(&self.places.checkout);
        let (case, others) = match commit.candidate(&source)? {
            Ok(candidate) => candidate,
            Err(dropped) => return Ok(Err(dropped)),
        };
        let folder = Temporary::new("mine")?;
        let root = folder.path().canonicalize()?.join(self.places.repo_name());
        let repo = Throwaway { root, source };
        repo.create(&case.base, &self.kit).await?;
        let shell = Shell::new(launcher, &repo.root, self.sandbox.as_ref(), self.timeout)?;
        let log = self.logs().join(format!("{}.log", commit.short_id()));
        remove_all(&log)?;
        self.prove(case, others, &repo, &shell, &log).await
    }

    /// Takes the repo from the parent to the commit, as a flawless contender would.
    async fn prove(
        &self,
        mut case: Case,
        others: Vec<String>,
        repo: &Throwaway,
        shell: &Shell,
        log: &Path,
    ) -> Result<Result<Case, Dropped>> {
        let drop_for = |miss: Miss, dropped| {
            Ok(Err(if miss.is_timeout() {
                Dropped::Timeout
            } else {
                dropped
            }))
        };
        let recipe = match Recipe::install(shell, self.config, log).await? {
            Ok(recipe) => recipe,
            Err(miss) => return drop_for(miss, Dropped::InstallFailed),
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
                Some(miss) if miss.is_timeout() => return Ok(Err(Dropped::Timeout)),
                Some(_) => {}
            }
        }
        if checks.is_empty() {
            return Ok(Err(Dropped::FailedBefore));
        }

        repo.take_tests(&case).await?;
        match shell.run(&checks, log).await? {
            None if checks.len() < offered.len() => return Ok(Err(Dropped::FailedBefore)),
            None => return Ok(Err(Dropped::PassesWithout)),
            Some(miss) if miss.is_timeout() => return Ok(Err(Dropped::Timeout)),
            Some(_) => {}
        }

        repo.take_paths(&case, others.clone()).await?;
        if let Some(miss) = recipe.follow(shell, &others, log).await? {
            return drop_for(miss, Dropped::InstallFailed);
        }
        for dropped in [Dropped::FailsWith, Dropped::Flaky] {
            if let Some(miss) = shell.run(&checks, log).await? {
                return drop_for(miss, dropped);
            }
        }
        case.check = (checks != recipe.checks).then_some(checks);
        Ok(Ok(case))
    }
}
