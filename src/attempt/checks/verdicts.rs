//! Gives the verdicts of the project's checks on a step's work.

use super::base::BaseCheck;
use super::blame::Tried;
use super::in_checkout::are_alike;
use super::memory::{Passed, PassedCheck, Results};
use super::passes::{Checks, Pass};
use super::quarantine;
use super::runner::{CheckRun, CheckRunner};
use super::subject::Subject;
use super::turns::Company;
use crate::attempt::log::missing_files_hint;
use crate::attempt::{Attempt, CommandRunner, StepChanges, Unready};
use crate::model::{DecidedBy, Ruling, Verdict};
use crate::text::some_of;
use crate::workspace::worktree::Extras;
use crate::workspace::{Content, blocking};
use anyhow::Result;
use std::collections::BTreeSet;
use std::rc::Rc;

/// The verdicts of the checks, in the project's order.
#[derive(Default)]
pub struct Checked {
    pub verdicts: Vec<Verdict>,
    /// If all have passed, this has their results, unless they were not needed.
    pub passed: Option<Rc<Passed>>,
    /// After a failure, these are the files that differ from those that the checks last passed on.
    pub changed_since_pass: BTreeSet<String>,
}

/// Gives the verdicts on the files of the workspace in which `runner` runs. If the run has verdicts
/// on exactly those files, nothing runs. What a formatter among the checks does to the step's files
/// is copied to the workspace. With `needs_results`, a pass comes with the results of its tests.
pub async fn check_work(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    changes: &StepChanges<'_>,
    first_number: usize,
    needs_results: bool,
) -> Result<Checked> {
    let checks = Checks {
        attempt,
        runner,
        changes,
        subject: Subject::work(attempt, runner, changes).await?,
        first_number,
    };
    if let Some((verdicts, _)) = known_verdicts(attempt, runner, &checks.subject).await? {
        let passes = attempt.host.checks.passes.borrow();
        let key = verdicts
            .first()
            .and_then(|verdict| verdict.content.as_ref());
        let passed = passes
            .get(attempt.repo())
            .filter(|(own, _)| Some(own) == key);
        let has_failure = verdicts.iter().any(|it| it.result == Ruling::Failed);
        // The journal has no names of tests, so after a crash a proof has to run the checks again.
        if passed.is_some() || has_failure || !needs_results {
            return Ok(Checked {
                passed: passed.map(|(_, passed)| passed.clone()),
                verdicts,
                ..Checked::default()
            });
        }
    }
    match checks.are_the_users_own() {
        true => checks.on_untouched_checkout().await,
        false => Box::pin(checks.decide()).await,
    }
}

/// Gives the files of the workspace in which `runner` runs, if the run has verdicts on exactly those.
pub async fn checked_files(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
) -> Result<Option<Content>> {
    let changes = StepChanges::new(attempt.request);
    let subject = Subject::work(attempt, runner, &changes).await?;
    let known = known_verdicts(attempt, runner, &subject).await?;
    Ok(known.map(|(_, files)| files))
}

async fn known_verdicts(
    attempt: &Attempt<'_>,
    runner: &CommandRunner,
    subject: &Subject,
) -> Result<Option<(Vec<Verdict>, Content)>> {
    let known = &attempt.request.history.verdicts;
    if known.is_empty() {
        return Ok(None);
    }
    let identity = subject.identify(attempt).await?;
    let verdicts = known.get(&identity.key(attempt, runner));
    Ok(verdicts.map(|verdicts| (verdicts.clone(), identity.content)))
}

impl Checks<'_> {
    /// Whether the checks are for a checkout in which the run has done nothing.
    fn are_the_users_own(&self) -> bool {
        self.is_in_checkout() && self.subject.work.is_empty() && !quarantine::exists(self.attempt)
    }

    async fn on_untouched_checkout(&self) -> Result<Checked> {
        let runner = CheckRunner::new(self.runner, &self.runner.root, None);
        let identity = self.subject.identify(self.attempt).await?;
        let key = identity.key(self.attempt, self.runner);
        let mut runs = Vec::new();
        for position in 0..self.commands().len() {
            runs.push(self.run(&runner, position, Company::Any).await?);
        }
        let passed = self.remember_pass(&key, &identity.content, &runs, &[], true);
        let mut verdicts = self.verdicts(runs, Vec::new(), None)?;
        for verdict in &mut verdicts {
            if verdict.result == Ruling::Failed {
                verdict.preexisting = true;
                verdict.evidence += ", and the run has changed no file";
            }
            verdict.content = Some(key.clone());
        }
        Ok(Checked {
            verdicts,
            passed,
            ..Checked::default()
        })
    }

    /// Keeps the results if all checks have passed, since a later step may prove the same files.
    fn remember_pass(
        &self,
        key: &str,
        files: &Content,
        runs: &[CheckRun],
        first_runs: &[CheckRun],
        is_from_checkout: bool,
    ) -> Option<Rc<Passed>> {
        let check = |(position, run): (usize, &CheckRun)| {
            let first = first_runs
                .get(position)
                .filter(|it| !it.has_passed() && !it.had_company);
            run.has_passed().then(|| PassedCheck {
                result: run.result(),
                first_failure: first.map(CheckRun::result),
            })
        };
        let passed = Rc::new(Passed {
            checks: runs.iter().enumerate().map(check).collect::<Option<_>>()?,
            files: files.digest(),
            is_from_checkout,
        });
        let mut passes = self.attempt.host.checks.passes.borrow_mut();
        passes.insert(self.attempt.repo().clone(), (key.into(), passed.clone()));
        Some(passed)
    }

    async fn decide(&self) -> Result<Checked> {
        let attempt = self.attempt;
        let tree = match self.tree_with(&self.subject).await {
            Ok(tree) => tree,
            Err(error) => return self.blame_for_setup(error).await,
        };
        let mut pass = self.pass_in(tree, Company::Any).await?;
        let mut base = None;
        if pass.has_failure() && !attempt.launcher().is_cancelled() {
            base = self.base(pass.tree.must_install).await?;
        }
        let mut base = base.as_deref();
        let mut first_runs = Vec::new();
        if self.passes_when_run_again(&pass, base).await? {
            // A check that has mended the work, as a formatter does, is not flaky.
            if !pass.has_changed_work {
                first_runs = pass.runs;
            }
            // The failed run may have left something that helped, so the next one starts afresh.
            pass.tree.release(attempt)?;
            let tree = self.tree_with(&self.subject).await?;
            pass = self.pass_in(tree, Company::None).await?;
        }

        let hints = self.hints(&pass).await?;
        let may_need_checkout = self.may_need_checkout(&pass, base).await?;
        let Pass { tree, mut runs, .. } = pass;
        let (mut identity, quarantine) = (tree.identity.clone(), tree.quarantine.clone());
        let uncopied = tree.fresh.missing_ignored();
        tree.release(attempt)?;
        let mut is_from_checkout = false;
        if runs.iter().all(CheckRun::has_passed) && quarantine.is_empty() {
            // These files may well be the base of a later run.
            let results = Results::new(runs.iter().map(CheckRun::result));
            results.save(attempt.checkout_root(), &identity.key(attempt, self.runner));
        } else if may_need_checkout
            && let Some(in_checkout) = self.pass_in_checkout(&quarantine, &uncopied).await?
        {
            base = base.filter(|_| are_alike(&runs, &in_checkout));
            runs = in_checkout;
            identity = self.subject.identify(attempt).await?;
            first_runs.clear();
            is_from_checkout = true;
        }

        let key = identity.key(attempt, self.runner);
        let passed = self.remember_pass(
            &key,
            &identity.content,
            &runs,
            &first_runs,
            is_from_checkout,
        );
        let mut verdicts = self.verdicts(runs, first_runs, base)?;
        for verdict in &mut verdicts {
            verdict.content = Some(key.clone());
            if verdict.result == Ruling::Failed {
                verdict.evidence += &hints.left_out;
                if hints.left_out.is_empty() && (verdict.preexisting || base.is_none()) {
                    verdict.evidence += &hints.missing;
                }
            }
        }
        Ok(Checked {
            changed_since_pass: self.compare_with_last_pass(&verdicts, identity.content),
            verdicts,
            passed,
        })
    }

    /// Turns a failed `setup` into a miss if it succeeds on the base. Any other `error` stays one.
    async fn blame_for_setup(&self, error: anyhow::Error) -> Result<Checked> {
        let Some(Unready(failure)) = error.downcast_ref() else {
            return Err(error);
        };
        if self.attempt.launcher().is_cancelled() || self.base(false).await?.is_none() {
            return Err(error);
        }
        let evidence = format!(
            "{}, though it succeeds without the run's changes",
            failure.reason
        );
        let verdict = Verdict {
            log: failure.log.clone(),
            ..Verdict::new(
                "the project can be set up",
                DecidedBy::Command,
                Ruling::Failed,
                evidence,
            )
        };
        Ok(Checked {
            verdicts: vec![verdict],
            ..Checked::default()
        })
    }

    fn compare_with_last_pass(&self, verdicts: &[Verdict], content: Content) -> BTreeSet<String> {
        let repo = self.attempt.repo();
        let mut last_passed = self.attempt.host.checks.last_passed.borrow_mut();
        let mut changed_since_pass = BTreeSet::new();
        if verdicts.iter().all(|it| it.result == Ruling::Passed) {
            last_passed.insert(repo.clone(), content);
        } else if let Some(passed) = last_passed.get(repo) {
            changed_since_pass = passed.differences(&content);
        }
        changed_since_pass
    }

    /// Gives the results on the base. If the work `was_installed` for, so is a base that fails without.
    async fn base(&self, was_installed: bool) -> Result<Option<Rc<Results>>> {
        let (attempt, runner) = (self.attempt, self.runner);
        let results = async |subject: &Subject| {
            let base = BaseCheck {
                attempt,
                runner,
                subject,
            };
            base.results(None).await
        };
        let mut subject = Subject::base(attempt, self.changes).await?;
        let plain = results(&subject).await?;
        let has_failed = plain.as_ref().is_some_and(|plain| !plain.have_all_passed());
        subject.must_install = was_installed && !attempt.request.tooling.install.is_empty();
        match has_failed && subject.must_install {
            true => results(&subject).await,
            false => Ok(plain),
        }
    }

    /// `first_runs` are the runs before `runs`, if the checks had to run again.
    fn verdicts(
        &self,
        runs: Vec<CheckRun>,
        first_runs: Vec<CheckRun>,
        base: Option<&Results>,
    ) -> Result<Vec<Verdict>> {
        let mut first_runs = first_runs.into_iter();
        let verdict = |(position, run): (usize, CheckRun)| {
            let first = first_runs.next().filter(|first| !first.has_passed());
            let check = &self.commands()[position];
            let before = base.map(|base| &base.checks[position]);
            let number = self.first_number + position;
            Tried { run, first }.verdict(self.attempt, check, number, before)
        };
        runs.into_iter().enumerate().map(verdict).collect()
    }

    async fn hints(&self, pass: &Pass) -> Result<Hints> {
        let mut hints = Hints::default();
        if !pass.has_failure() {
            return Ok(hints);
        }
        let made = pass.tree.quarantine.made_files(&self.runner.root);
        let ignored = some_of(self.changes.aside.iter().chain(&made));
        hints.left_out = describe(pass.extras.clone()).await?;
        if !ignored.is_empty() {
            hints.left_out +=
                &format!(". It ran without {ignored}, which git ignores and which would not land");
        }
        if !self.is_in_checkout() {
            hints.missing = missing_files_hint(&pass.tree.fresh.missing_ignored());
        }
        Ok(hints)
    }
}

/// What is added to the evidence of a failed check, about the files that it did not have.
#[derive(Default)]
struct Hints {
    /// It words what steps have put in ignored places.
    left_out: String,
    /// It words the user's own ignored files.
    missing: String,
}

/// Words what only the step's own tree has among its dependencies and ignored files.
async fn describe(extras: Extras) -> Result<String> {
    let (packages, files) = blocking(move || Ok((extras.packages(), extras.files()))).await?;
    let mut words = String::new();
    if !packages.is_empty() {
        let names = some_of(packages.iter().map(|name| format!("`{name}`")));
        let them = if packages.len() == 1 { "it" } else { "them" };
        words += &format!(
            ". It only gets what would be delivered: you installed {names}, and no manifest lists {them}"
        );
    }
    if !files.is_empty() {
        let files = some_of(&files);
        words += &format!(". It ran without your changes to {files}, which git ignores");
    }
    Ok(words)
}
