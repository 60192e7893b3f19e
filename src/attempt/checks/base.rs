//! Finds out how the checks fare on the base: the project without the run's changes.

use super::memory::Results;
use super::missing;
use super::runner::CheckRun;
use super::subject::{Identity, Subject};
use super::tree::CheckTree;
use super::turns::Company;
use crate::attempt::{Attempt, CommandRunner, Unready};
use crate::process::Exit;
use anyhow::{Result, bail, ensure};
use std::rc::Rc;

/// The base of one attempt's repo.
pub struct BaseCheck<'a> {
    pub attempt: &'a Attempt<'a>,
    /// The runner of the step's workspace, whose variables and time limit the checks get.
    pub runner: &'a CommandRunner,
    pub subject: &'a Subject,
}

impl BaseCheck<'_> {
    /// Gives the results, and runs the checks if those are not known. `filled` is a tree that already
    /// has the base's files.
    ///
    /// It fails with [`Unready`] if the checks lack something that the user can supply. After any
    /// other error it warns and gives `None`, since a verdict can do without the base.
    pub async fn results(&self, filled: Option<CheckTree>) -> Result<Option<Rc<Results>>> {
        let attempt = self.attempt;
        let lock = attempt.host.checks.lock_of(attempt.repo());
        let _only_one = tokio::select! {
            guard = lock.lock() => guard,
            () = attempt.launcher().cancelled() => return Ok(None),
        };
        let identity = match &filled {
            Some(tree) => tree.identity.clone(),
            None => self.subject.identify(attempt).await?,
        };
        let results = match self.known(&identity) {
            Some(known) => {
                filled.map_or(Ok(()), |tree| tree.release(attempt))?;
                Some(known)
            }
            None if self.obstacle(&identity).is_some() => None,
            None => self.check_or_warn(filled).await?,
        };
        match self.obstacle(&identity) {
            Some(obstacle) => bail!(obstacle),
            None => Ok(results),
        }
    }

    /// Gives the results if this process or an earlier run has them.
    pub fn known(&self, identity: &Identity) -> Option<Rc<Results>> {
        let mut bases = self.attempt.host.checks.bases.borrow_mut();
        let (key_of_files, key) = self.keys(identity);
        if let Some(known) = bases.get(&key_of_files) {
            return Some(known.clone());
        }
        let recalled = Results::recall(self.attempt.checkout_root(), &key);
        let count = self.attempt.request.tooling.checks.len();
        let recalled = Rc::new(recalled.filter(|it| it.checks.len() == count)?);
        bases.insert(key_of_files, recalled.clone());
        Some(recalled)
    }

    fn obstacle(&self, identity: &Identity) -> Option<Unready> {
        let obstacles = self.attempt.host.checks.obstacles.borrow();
        obstacles.get(&self.keys(identity).1).cloned().map(Unready)
    }

    fn keys(&self, identity: &Identity) -> (String, String) {
        let suffix = if self.subject.must_install {
            "-installed"
        } else {
            ""
        };
        (
            identity.key_of_files(self.attempt, self.runner) + suffix,
            identity.key(self.attempt, self.runner) + suffix,
        )
    }

    async fn check_or_warn(&self, filled: Option<CheckTree>) -> Result<Option<Rc<Results>>> {
        match self.check(filled).await {
            Ok(results) => Ok(results),
            Err(_) if self.attempt.launcher().is_cancelled() => Ok(None),
            Err(error) => {
                let warning = "cannot tell whether the checks failed before the run";
                self.attempt.warn(format!("{warning}: {error:#}"))?;
                Ok(None)
            }
        }
    }

    /// Runs the checks and remembers the results. It gives `None` if it has noted an obstacle.
    async fn check(&self, filled: Option<CheckTree>) -> Result<Option<Rc<Results>>> {
        let attempt = self.attempt;
        let tree = match filled {
            Some(tree) => tree,
            None => CheckTree::fill(attempt, self.subject).await?,
        };
        let mut tree = tree.set_up(attempt).await?;
        tree.install(attempt).await?;
        let runner = tree.runner(self.runner);
        let mut runs = Vec::new();
        for (check, number) in attempt.request.tooling.checks.iter().zip(1..) {
            attempt.show_activity(&format!("trying `{check}` without the run's changes"));
            let log = format!("before-{number}.log");
            let mut run = runner.run(attempt, check, &log, Company::Any).await?;
            if run.deserves_rerun() {
                run = runner.run(attempt, check, &log, Company::None).await?;
            }
            ensure!(run.exit != Exit::Cancelled, "`{check}` {}", run.exit);
            runs.push(run);
        }

        let memory = &attempt.host.checks;
        let (key_of_files, key) = self.keys(&tree.identity);
        let results = Rc::new(Results::new(runs.iter().map(CheckRun::result)));
        let missing = tree.fresh.missing_ignored();
        // Checks that stand in for the checkout's own can still be run there.
        let has_fallback = self.runner.worktree.is_none() && !attempt.is_confined();
        let mut obstacle = None;
        if !has_fallback {
            obstacle = missing::find(attempt, &runner, &runs, &missing).await?;
        }
        ensure!(!attempt.has_lost_tree(), "its tree was deleted");
        // A later run that cannot fall back must find out for itself what the checks lack.
        let may_lack_files = has_fallback && !missing.is_empty() && !results.have_all_passed();
        let may_be_saved = tree.quarantine.is_empty() && !may_lack_files;
        tree.release(attempt)?;
        if let Some(obstacle) = obstacle {
            memory.obstacles.borrow_mut().insert(key, obstacle);
            return Ok(None);
        }
        if may_be_saved {
            results.save(attempt.checkout_root(), &key);
        }
        let mut bases = memory.bases.borrow_mut();
        bases.insert(key_of_files, results.clone());
        Ok(Some(results))
    }
}
