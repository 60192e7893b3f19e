//! Runs as few trials as the change needs. For accepted work those are two at most.

use super::change::RunChange;
use super::earlier_tests::{EarlierTests, has_run_to_end};
use super::findings::Findings;
use super::names::tests_of;
use super::new_tests::{Evidence, Failing, NewTests};
use crate::attempt::checks::{Passed, Trial, TrialRun};
use crate::attempt::{Attempt, CommandRunner};
use crate::model::{Change, Demand};
use crate::test_files::{Part, Split, SplitFile, TestPaths, Version, is_linter};
use crate::workspace::Content;
use anyhow::{Context, Result, ensure};
use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

type Names = (&'static str, &'static str);
const BASE: Names = ("before", "without the run's changes");
const OLD_TESTS: Names = ("old-tests", "with the earlier tests");
const OLD_CODE: Names = ("old-code", "with the new tests on the old code");

pub struct Trials<'a> {
    pub attempt: &'a Attempt<'a>,
    pub runner: &'a CommandRunner,
    pub change: &'a RunChange,
    pub split: &'a Split,
    pub passed: &'a Passed,
    /// Whether an agent has declared that it changed a test, so that a failure is no surprise.
    pub expects_failures: bool,
}

impl Trials<'_> {
    pub async fn run(&self, demand: Demand) -> Result<Findings> {
        let checks = &self.attempt.request.tooling.checks;
        let edits = &self.split.edits;
        let runs_tests = |position: &usize| {
            self.passed.checks[*position].result.tests.is_some() || !is_linter(&checks[*position])
        };
        let positions: Vec<usize> = (0..checks.len()).filter(runs_tests).collect();
        let (base, base_has_tests) = self.base(&positions).await?;
        let has_new_tests = edits.files.iter().any(|file| file.part == Part::Tests);
        let has_no_tests = !base_has_tests && (!has_new_tests || positions.is_empty());
        if has_no_tests && !self.split.has(Part::LinterSettings) {
            return Ok(Findings {
                has_no_tests,
                ..Findings::default()
            });
        }
        ensure!(
            !self.passed.is_from_checkout || base.iter().all(|run| run.result.has_passed),
            "the checks only pass in the checkout, where flow cannot take the change apart"
        );

        let as_written = match base_has_tests || has_no_tests {
            true => self.earlier_tests(&positions, &base).await?,
            false => None,
        };
        let earlier = EarlierTests {
            checks,
            test_checks: &positions,
            edits,
            base: if base_has_tests { &base } else { &[] },
            passed: self.passed,
            as_written: as_written.as_deref(),
        };
        let counts = base.iter().map(|run| {
            run.result
                .tests
                .as_ref()?
                .passed
                .filter(|_| has_run_to_end(run))
        });
        let failures = as_written
            .iter()
            .flatten()
            .filter(|run| !run.result.has_passed);
        let mut findings = Findings {
            has_no_tests,
            exceptions: earlier.exceptions(),
            earlier_count: if base_has_tests {
                counts.sum()
            } else {
                Some(0)
            },
            rewritten_examples: self.rewritten_examples(&base),
            has_untried_tests: !earlier.have_all_been_tried(),
            log: failures.filter_map(|run| run.log.clone()).next(),
            has_flaky_test: self
                .passed
                .checks
                .iter()
                .any(|it| it.first_failure.is_some()),
            ..Findings::default()
        };
        if demand == Demand::Added && self.split.has_code() && !has_no_tests {
            let has_run_to_spare = as_written.is_none();
            self.find_evidence(&positions, &base, has_run_to_spare, &mut findings)
                .await?;
        }
        Ok(findings)
    }

    /// The files with rewritten examples that the checks run as tests.
    fn rewritten_examples(&self, base: &[TrialRun]) -> Vec<String> {
        let tests = base.iter().flat_map(|run| tests_of(&run.result));
        let files: HashSet<&String> = tests.filter_map(|test| test.file.as_ref()).collect();
        // A runner in a subfolder may name its files from there.
        let has_tests = |path: &&String| files.iter().any(|file| Path::new(path).ends_with(file));
        let rewritten = self.split.rewritten_examples.iter();
        rewritten.filter(has_tests).cloned().collect()
    }

    /// Gives the results on the base, and whether it has any tests.
    async fn base(&self, positions: &[usize]) -> Result<(Vec<TrialRun>, bool)> {
        let trial = self.trial(BASE, |_| &Version::Before)?;
        let (content, known) = trial.look_up().await?;
        let has_test_files = !positions.is_empty() && self.has_test_files(&content);
        let mut now = positions
            .iter()
            .map(|&position| &self.passed.checks[position].result);
        let may_have_tests = has_test_files
            || now.any(|it| it.tests.is_some())
            || !self.split.edits.files.is_empty();
        let mut runs = match known {
            Some(known) => known,
            None if may_have_tests && !positions.is_empty() => {
                self.run_twice_if_failed(&trial, positions, &[]).await?
            }
            None => Vec::new(),
        };
        runs.retain(|run| positions.contains(&run.position));
        let has_results = runs.iter().any(|run| {
            let counted = run.result.tests.as_ref().and_then(|it| it.passed);
            counted > Some(0) || tests_of(&run.result).next().is_some()
        });
        let had_written_tests = !positions.is_empty() && !self.split.edits.old.is_empty();
        Ok((runs, has_test_files || has_results || had_written_tests))
    }

    fn has_test_files(&self, content: &Content) -> bool {
        let paths = TestPaths::new(&self.attempt.request.tooling.test_files);
        let mut files = content.ids().filter_map(|(path, _)| path.to_str());
        files.any(|path| !path.starts_with(".flow/") && paths.part(path) == Some(Part::Tests))
    }

    /// Gives `None` if the checks have already run the earlier tests as they were written.
    async fn earlier_tests(
        &self,
        positions: &[usize],
        base: &[TrialRun],
    ) -> Result<Option<Vec<TrialRun>>> {
        let files = &self.split.edits.files;
        // A new test may end the runner early, and an exit status alone does not show that.
        let has_counts = base.iter().any(|run| run.result.tests.is_some());
        if files.iter().all(|file| file.only_adds_tests) && (has_counts || files.is_empty()) {
            return Ok(None);
        }
        let has_new_rules = self.split.has(Part::LinterSettings);
        let is_base = self
            .split
            .files
            .iter()
            .all(|it| it.with_old_tests == Version::Before);
        if is_base && !has_new_rules {
            return Ok(Some(base.to_vec()));
        }
        // A check that runs tests may run a linter too.
        let all: Vec<usize> = (0..self.passed.checks.len()).collect();
        let positions = if has_new_rules { &all } else { positions };
        let trial = self.trial(OLD_TESTS, |file| &file.with_old_tests)?;
        match self.expects_failures {
            true => trial.run(positions, &self.times(base)).await.map(Some),
            false => self
                .run_twice_if_failed(&trial, positions, base)
                .await
                .map(Some),
        }
    }

    /// Nobody is to be blamed for a flaky test.
    async fn run_twice_if_failed(
        &self,
        trial: &Trial<'_>,
        positions: &[usize],
        base: &[TrialRun],
    ) -> Result<Vec<TrialRun>> {
        let runs = trial.run(positions, &self.times(base)).await?;
        match runs.iter().any(|run| run.is_worth_repeating) {
            true => trial.run(positions, &self.times(base)).await,
            false => Ok(runs),
        }
    }

    /// How long each check takes to pass. The base's time counts too, as it may hold a longer build.
    fn times(&self, base: &[TrialRun]) -> Vec<Duration> {
        let mut times: Vec<Duration> = self.passed.checks.iter().map(|it| it.result.took).collect();
        for run in base.iter().filter(|run| run.result.has_passed) {
            times[run.position] = times[run.position].max(run.result.took);
        }
        times
    }

    async fn find_evidence(
        &self,
        positions: &[usize],
        base: &[TrialRun],
        has_run_to_spare: bool,
        findings: &mut Findings,
    ) -> Result<()> {
        let new = NewTests {
            edits: &self.split.edits,
            base,
            passed: self.passed,
        };
        findings.new_tests = new.all_names();
        if !self.split.has(Part::Tests) && !self.split.has(Part::RunnerSettings) {
            // The tests are the base's, so one that has failed there proves the change.
            findings.evidence = new.evidence(base);
            return Ok(());
        }
        let trial = self.trial(OLD_CODE, |file| &file.with_old_code)?;
        let runs = trial.run(positions, &self.times(base)).await?;
        findings.evidence = new.evidence(&runs);

        let may_be_chance =
            |it: &Evidence| matches!(it.how, Failing::ByName | Failing::ByExitStatus);
        if has_run_to_spare
            && runs.iter().any(|run| run.is_worth_repeating)
            && let Some(first) = findings.evidence.take_if(|it| may_be_chance(it))
        {
            let mut again = new.evidence(&trial.run(positions, &self.times(base)).await?);
            if let Some(again) = again.as_mut().filter(|it| it.how == Failing::ByName) {
                let failed_first: HashSet<_> = first.tests.iter().collect();
                again.tests.retain(|test| failed_first.contains(test));
            }
            let holds = |it: &Evidence| {
                it.how == first.how && (it.how != Failing::ByName || !it.tests.is_empty())
            };
            findings.evidence = again.filter(holds);
            findings.has_flaky_test |= findings.evidence.is_none();
        }
        Ok(())
    }

    fn trial(&self, names: Names, version: fn(&SplitFile) -> &Version) -> Result<Trial<'_>> {
        let blobs = self.attempt.folder().blobs();
        let mut reverts: Vec<Change> = Vec::new();
        for file in &self.split.files {
            let change = &file.change;
            let wanted = match version(file) {
                Version::After => continue,
                Version::Before => change.before.clone(),
                Version::Mixed(text) => {
                    let like = change
                        .versions()
                        .next()
                        .context("a change has no version")?;
                    Some(blobs.add_text(text, like)?)
                }
            };
            let is_stored = wanted
                .iter()
                .chain(&change.after)
                .all(|blob| blobs.size(blob).is_some());
            ensure!(is_stored, "flow has no copy of {}", change.path);
            reverts.push(change.between(change.after.clone(), wanted));
        }
        Ok(Trial::new(
            self.attempt,
            self.runner,
            &self.change.work,
            reverts,
            names,
        ))
    }
}
