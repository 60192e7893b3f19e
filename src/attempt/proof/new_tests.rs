//! Finds the tests that pass with the change and fail without it.

use super::names::{Titles, Written, names_all_passes, tests_of, with_status, without_case};
use crate::attempt::checks::{CheckResult, Passed, TrialRun};
use crate::test_files::{NewTest, Part, TestEdits};
use crate::test_results::{TestResult, TestStatus};
use std::collections::HashSet;

/// How the tests have failed without the change. The strongest evidence comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Failing {
    ByName,
    OutOfTime,
    /// They cannot be imported or compiled.
    Broken,
    ByExitStatus,
}

pub struct Evidence {
    pub how: Failing,
    /// For [`Failing::ByExitStatus`], these are the new tests or their files, if flow knows any.
    pub tests: Vec<String>,
    /// The position of the check that has shown it.
    pub position: usize,
}

pub struct NewTests<'a> {
    pub edits: &'a TestEdits,
    pub base: &'a [TrialRun],
    pub passed: &'a Passed,
}

impl NewTests<'_> {
    /// `runs` are those of the new tests on the old code, in the order of `base`.
    pub fn evidence(&self, runs: &[TrialRun]) -> Option<Evidence> {
        let both = self.base.iter().zip(runs);
        let found = both.filter_map(|(base, run)| self.of_check(&base.result, run));
        found.min_by_key(|evidence| evidence.how)
    }

    /// The tests that pass now, and that are new or changed.
    pub fn all_names(&self) -> Vec<String> {
        let names = self.base.iter().flat_map(|base| {
            self.names(
                &base.result,
                &self.passed.checks[base.position].result,
                |_| true,
            )
        });
        let mut seen = HashSet::new();
        names.filter(|name| seen.insert(name.clone())).collect()
    }

    fn of_check(&self, base: &CheckResult, run: &TrialRun) -> Option<Evidence> {
        let check = &self.passed.checks[run.position];
        let now = &check.result;
        let evidence = |how, tests| Evidence {
            how,
            tests,
            position: run.position,
        };
        // A check that has stopped reporting tests has not shown that any passes.
        if base.has_passed && base.tests.is_some() && now.tests.is_none() {
            return None;
        }
        let failed = self.failed_by_name(base, run);
        if !failed.is_empty() {
            return Some(evidence(Failing::ByName, failed));
        }
        // Without a name, flow cannot tell the flaky test from the others.
        if check.first_failure.is_some() {
            return None;
        }

        let test_files = self
            .edits
            .files
            .iter()
            .filter(|it| it.part == Part::Tests && !it.is_removed);
        let test_files: Vec<String> = test_files.map(|file| file.path.clone()).collect();
        let broken: Vec<&TestResult> = with_status(&run.result, TestStatus::Broken).collect();
        let names_or_files = |is_in: &dyn Fn(&str) -> bool| {
            let names = self.names(base, now, |test| is_in(&test.file));
            let files = test_files.iter().filter(|file| is_in(file)).cloned();
            if names.is_empty() {
                files.collect()
            } else {
                names
            }
        };
        let is_fixed = !base.has_passed && self.edits.files.is_empty();
        let has_reported = |result: &CheckResult| tests_of(result).any(|it| it.status.is_failure());
        let has_ended_well = run
            .result
            .tests
            .as_ref()
            .is_some_and(|it| it.names_all_failures);

        if run.has_run_out_of_time && !test_files.is_empty() {
            return Some(evidence(Failing::OutOfTime, names_or_files(&|_| true)));
        }
        if !broken.is_empty() {
            let is_broken = |file: &str| {
                broken
                    .iter()
                    .any(|it| it.file.as_deref().is_none_or(|own| own == file))
            };
            let mut tests = names_or_files(&is_broken);
            if tests.is_empty() && !base.has_passed {
                tests = broken.iter().map(|test| test.name.clone()).collect();
            }
            return (!tests.is_empty()).then(|| evidence(Failing::Broken, tests));
        }
        let unbuildable = self.names(base, now, |test| test.needs_new_code);
        if !unbuildable.is_empty() {
            return Some(evidence(Failing::Broken, unbuildable));
        }
        // A check that fails after all its tests have passed, as for coverage, proves nothing.
        let is_unexplained =
            !run.result.has_passed && !has_reported(&run.result) && !has_ended_well;
        (is_unexplained && (is_fixed || !test_files.is_empty()))
            .then(|| evidence(Failing::ByExitStatus, names_or_files(&|_| true)))
    }

    fn failed_by_name(&self, base: &CheckResult, run: &TrialRun) -> Vec<String> {
        fn functions(result: &CheckResult, status: TestStatus) -> HashSet<&str> {
            with_status(result, status)
                .map(|test| without_case(&test.name))
                .collect()
        }
        let check = &self.passed.checks[run.position];
        let now = &check.result;
        let (passes, skipped) = (
            functions(now, TestStatus::Passed),
            functions(now, TestStatus::Skipped),
        );
        let flaky = check
            .first_failure
            .as_ref()
            .map(|it| functions(it, TestStatus::Failed));
        let failed_before = functions(base, TestStatus::Failed);
        let old_names: HashSet<&str> = with_status(base, TestStatus::Passed)
            .map(|it| it.name.as_str())
            .collect();
        let titles = Titles::of(&self.edits.new);
        // A changed snapshot or table changes a test that is itself written as before.
        let has_shared_change = self.edits.files.iter().any(|file| file.has_shared_change);

        let proves = |test: &&TestResult| {
            let function = without_case(&test.name);
            let passes_now = passes.contains(function)
                || (!names_all_passes(now) && !skipped.contains(function));
            let is_steady = flaky
                .as_ref()
                .is_none_or(|it| !it.is_empty() && !it.contains(function));
            let is_new = names_all_passes(base) && !old_names.contains(test.name.as_str());
            let is_touched = is_new || has_shared_change || !titles.find(test).is_empty();
            passes_now && is_steady && (is_touched || failed_before.contains(function))
        };
        let failed = with_status(&run.result, TestStatus::Failed).filter(proves);
        failed.map(|test| test.name.clone()).collect()
    }

    /// The wanted tests among those that are new or changed, if they pass now. They have their
    /// runner's names if it gives any.
    fn names(
        &self,
        base: &CheckResult,
        now: &CheckResult,
        is_wanted: impl Fn(&NewTest) -> bool,
    ) -> Vec<String> {
        let wanted = self.edits.new.iter().filter(|test| is_wanted(test));
        if !names_all_passes(now) {
            return wanted
                .filter(|test| !test.is_skipped)
                .map(Written::name)
                .collect();
        }
        let titles = Titles::of(wanted);
        let old_names: HashSet<&str> = tests_of(base).map(|it| it.name.as_str()).collect();
        let passed =
            with_status(now, TestStatus::Passed).filter(|test| !titles.find(test).is_empty());
        // An untouched test may share its title with a new one, so the new names go first.
        let (old, new): (Vec<_>, Vec<_>) =
            passed.partition(|it| old_names.contains(it.name.as_str()));
        let tests = if new.is_empty() { old } else { new };
        tests.into_iter().map(|test| test.name.clone()).collect()
    }
}
