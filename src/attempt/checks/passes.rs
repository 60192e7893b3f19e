//! The ways in which all of the project's checks are run on a step's work.

use super::blame::Comparison;
use super::memory::Results;
use super::runner::{CheckRun, CheckRunner};
use super::subject::Subject;
use super::tree::CheckTree;
use super::turns::Company;
use crate::attempt::watch::{copy_changes, watched_paths};
use crate::attempt::{Attempt, CommandRunner, StepChanges};
use crate::template::check_label;
use crate::workspace::worktree::Extras;
use crate::workspace::{FileWatch, Tree, blocking};
use anyhow::Result;

/// The project's checks on one step's work.
pub struct Checks<'a> {
    pub attempt: &'a Attempt<'a>,
    /// The runner of the step's workspace.
    pub runner: &'a CommandRunner,
    pub changes: &'a StepChanges<'a>,
    pub subject: Subject,
    /// The number in the name of the first check's log.
    pub first_number: usize,
}

/// One run of all the checks in a check tree.
pub struct Pass {
    pub tree: CheckTree,
    pub extras: Extras,
    pub runs: Vec<CheckRun>,
    /// Whether a check, such as a formatter, has changed the step's work.
    pub has_changed_work: bool,
}

impl Pass {
    pub fn has_failure(&self) -> bool {
        !self.runs.iter().all(CheckRun::has_passed)
    }
}

impl Checks<'_> {
    pub fn commands(&self) -> &[String] {
        &self.attempt.request.tooling.checks
    }

    pub async fn run(
        &self,
        runner: &CheckRunner,
        position: usize,
        company: Company,
    ) -> Result<CheckRun> {
        let log = format!("check-{}.log", self.first_number + position);
        self.run_into(runner, position, &log, company).await
    }

    pub async fn run_into(
        &self,
        runner: &CheckRunner,
        position: usize,
        log: &str,
        company: Company,
    ) -> Result<CheckRun> {
        let check = &self.commands()[position];
        let activity = format!("checking that {}", check_label(check));
        self.attempt.show_activity(&activity);
        runner.run(self.attempt, check, log, company).await
    }

    /// Fills a check tree with `subject`, and runs the project's `setup` there.
    pub async fn tree_with(&self, subject: &Subject) -> Result<CheckTree> {
        let tree = CheckTree::fill(self.attempt, subject).await?;
        tree.set_up(self.attempt).await
    }

    /// Runs all the checks in a tree that [`Self::tree_with`] has just given.
    pub async fn pass_in(&self, mut tree: CheckTree, company: Company) -> Result<Pass> {
        let attempt = self.attempt;
        let extras = self.extras(&tree);
        let compared = extras.clone();
        // A package that the user has not installed yet may still be one that a manifest lists.
        tree.must_install |= blocking(move || Ok(!compared.packages().is_empty())).await?;

        let mut watch = self.watch(tree.fresh.tree.clone()).await?;
        tree.install(attempt).await?;
        let mut changes = watch.changes()?;
        let runner = tree.runner(self.runner);
        let mut runs = Vec::new();
        let mut formatters = Vec::new();
        for position in 0..self.commands().len() {
            runs.push(self.run(&runner, position, company).await?);
            let made = watch.changes()?;
            formatters.extend((!made.is_empty()).then_some(position));
            changes.extend(made);
        }
        // A check that has changed files makes the verdicts before it stale.
        let last_formatter = formatters.last().copied().unwrap_or(0);
        for position in (0..last_formatter).filter(|it| !formatters.contains(it)) {
            runs[position] = self.run(&runner, position, company).await?;
            changes.extend(watch.changes()?);
        }
        tree.identity.content.apply(&changes);
        copy_changes(attempt, &self.runner.root, &changes).await?;
        Ok(Pass {
            tree,
            extras,
            runs,
            has_changed_work: !changes.is_empty(),
        })
    }

    async fn watch(&self, tree: Tree) -> Result<FileWatch> {
        let paths = watched_paths(self.attempt, self.runner, self.changes);
        blocking(move || FileWatch::start(tree, paths)).await
    }

    fn extras(&self, tree: &CheckTree) -> Extras {
        let (root, files) = (&self.runner.root, &tree.source_files);
        match self
            .runner
            .worktree
            .as_ref()
            .and_then(|it| it.base.as_ref())
        {
            Some(base) => Extras::of_worktree(root, base, files, &tree.fresh),
            None => Extras::of_checkout(root, &tree.quarantine, files, &tree.fresh),
        }
    }

    /// Runs each failed check again alone, if it may be flaky. Gives whether any has passed then.
    pub async fn passes_when_run_again(&self, pass: &Pass, base: Option<&Results>) -> Result<bool> {
        let runner = pass.tree.runner(self.runner);
        for (position, run) in pass.runs.iter().enumerate() {
            let before = base.map(|base| &base.checks[position]);
            if run.deserves_rerun() && !Comparison::of(run, before).is_preexisting() {
                let log = format!("check-{}.again.log", self.first_number + position);
                let again = self.run_into(&runner, position, &log, Company::None);
                if again.await?.has_passed() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
