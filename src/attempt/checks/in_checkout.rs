//! Some checks need the checkout itself: its path, its containers or its large ignored folders. In a
//! check tree those fail on the base too. They are then run in the checkout, as long as nothing that a
//! step has put in an ignored place can help them.

use super::memory::Results;
use super::passes::{Checks, Pass};
use super::quarantine;
use super::runner::{CheckRun, CheckRunner};
use super::subject::Subject;
use super::tree::touch;
use super::turns::Company;
use crate::workspace::blocking;
use crate::workspace::worktree::Quarantine;
use anyhow::Result;
use std::collections::BTreeSet;

impl Checks<'_> {
    pub fn is_in_checkout(&self) -> bool {
        self.runner.worktree.is_none() && !self.attempt.is_confined()
    }

    /// Whether the checks of `pass` may only have failed for want of the checkout, and may run there.
    pub async fn may_need_checkout(&self, pass: &Pass, base: Option<&Results>) -> Result<bool> {
        let (true, Some(base)) = (self.is_in_checkout(), base) else {
            return Ok(false);
        };
        let mut both = pass.runs.iter().zip(&base.checks);
        if !pass.has_failure() || both.any(|(run, before)| !run.has_passed() && before.has_passed) {
            return Ok(false);
        }
        let extras = pass.extras.clone();
        blocking(move || Ok(!extras.has_changed_dependencies())).await
    }

    /// Runs the checks in the checkout. `uncopied` are its ignored paths that a check tree lacks. It
    /// gives `None` if all that the checks need are the steps' edits to the user's ignored files.
    pub async fn pass_in_checkout(
        &self,
        quarantine: &Quarantine,
        uncopied: &[String],
    ) -> Result<Option<Vec<CheckRun>>> {
        let root = &self.runner.root;
        let mut made = quarantine.made_files(root);
        made.extend(quarantine.made_inside(root, uncopied));
        touch(root, &self.subject.work);
        let runner = CheckRunner::new(self.runner, root, None);
        let runs = self.run_all(&runner).await?;
        if !runs.iter().all(CheckRun::has_passed) {
            return Ok(Some(runs));
        }
        if quarantine.has_changed_files() && self.passes_with_quarantined_files().await? {
            return Ok(None);
        }
        if made.is_empty() {
            return Ok(Some(runs));
        }

        // The pass only counts if it holds without the ignored files that steps have made.
        let (workspaces, repo) = (self.attempt.workspaces(), self.attempt.repo());
        let aside = quarantine::aside(workspaces, repo);
        let runs = async {
            for path in made.iter().filter(|path| root.join(path).exists()) {
                aside.take_path(root, path.as_ref())?;
            }
            self.run_all(&runner).await
        };
        let runs = runs.await;
        if let Some(warning) = quarantine::restore_moved_files(workspaces, repo)? {
            self.attempt.warn(warning)?;
        }
        runs.map(Some)
    }

    async fn run_all(&self, runner: &CheckRunner) -> Result<Vec<CheckRun>> {
        let mut runs = Vec::new();
        for position in 0..self.commands().len() {
            let log = format!("check-{}.checkout.log", self.first_number + position);
            runs.push(self.run_into(runner, position, &log, Company::Any).await?);
        }
        Ok(runs)
    }

    /// Whether the checks pass in a check tree that has what steps did to the user's ignored files.
    async fn passes_with_quarantined_files(&self) -> Result<bool> {
        let subject = Subject {
            skips_quarantine: true,
            ..self.subject.clone()
        };
        let mut tree = self.tree_with(&subject).await?;
        tree.install(self.attempt).await?;
        let runner = tree.runner(self.runner);
        let mut has_passed = true;
        for position in 0..self.commands().len() {
            let run = self.run_into(&runner, position, "with-ignored.log", Company::Any);
            has_passed &= run.await?.has_passed();
        }
        tree.release(self.attempt)?;
        Ok(has_passed)
    }
}

/// Whether the checks have ended alike in two places. If not, the base says nothing of the checkout.
pub fn are_alike(in_tree: &[CheckRun], in_checkout: &[CheckRun]) -> bool {
    fn failed(run: &CheckRun) -> BTreeSet<&str> {
        let tests = run.tests.iter().flat_map(|results| &results.tests);
        let failed = tests.filter(|test| test.status.is_failure());
        failed.map(|test| test.name.as_str()).collect()
    }
    let mut both = in_tree.iter().zip(in_checkout);
    both.all(|(one, other)| one.exit == other.exit && failed(one) == failed(other))
}
