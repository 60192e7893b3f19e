//! Finds the tests that pass with the change and fail without it.

use super::names::{
    Titles, Written, gain, lasting_name, names_all_passes, names_with, tests_of, with_status,
    without_case,
};
use crate::attempt::checks::{CheckResult, Passed, TrialRun};
use crate::test_files::{EditedFile, Fate, NewTest, Part, TestEdits};
use crate::test_results::{TestResult, TestStatus};
use indexmap::IndexSet;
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
        names.collect::<IndexSet<_>>().into_iter().collect()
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

        let broken: Vec<&TestResult> = with_status(&run.result, TestStatus::Broken).collect();
        let suspects = |is_in: &dyn Fn(&str) -> bool| self.suspects(base, run, is_in);
        let found = |how, tests: Vec<String>| (!tests.is_empty()).then(|| evidence(how, tests));
        if run.has_run_out_of_time {
            return found(Failing::OutOfTime, suspects(&|_| true));
        }
        if !broken.is_empty() {
            let is_in =
                |test: &&TestResult, file: &str| test.file.as_deref().is_none_or(|own| own == file);
            let mut tests = suspects(&|file| broken.iter().any(|test| is_in(test, file)));
            // The base may have tests that were written ahead of their code.
            let was_broken = with_status(base, TestStatus::Broken).next().is_some();
            if tests.is_empty() && was_broken && self.edits.altered_files().next().is_none() {
                tests = broken.iter().map(|test| test.name.clone()).collect();
            }
            return found(Failing::Broken, tests);
        }
        let unbuildable = self.names(base, now, |test| test.needs_new_code);
        if !unbuildable.is_empty() {
            return found(Failing::Broken, unbuildable);
        }

        // A check that fails after all its tests have passed, as for coverage, proves nothing.
        let has_ended_well = run
            .result
            .tests
            .as_ref()
            .is_some_and(|it| it.names_all_failures);
        let has_named_failure = tests_of(&run.result).any(|it| it.status.is_failure());
        // Nor does one that has failed on the base before its tests began, as for a linter.
        let never_began = !base.has_passed && now.tests.is_some();
        if run.result.has_passed || has_ended_well || has_named_failure || never_began {
            return None;
        }
        match self.edits.files.is_empty() {
            true => Some(evidence(Failing::ByExitStatus, Vec::new())),
            false => found(Failing::ByExitStatus, suspects(&|_| true)),
        }
    }

    /// The new or changed tests that may explain a failure which names none, or else their files.
    fn suspects(
        &self,
        base: &CheckResult,
        run: &TrialRun,
        is_in: &dyn Fn(&str) -> bool,
    ) -> Vec<String> {
        let now = &self.passed.checks[run.position].result;
        let mut names = self.names(base, now, |test| is_in(&test.file));
        if !names.is_empty() {
            let passed = with_status(&run.result, TestStatus::Passed);
            let passed: HashSet<&String> = passed.map(|test| &test.name).collect();
            names.retain(|name| !passed.contains(name));
            return names;
        }
        // An import is no test, and a new file that no runner picks up has none that passes.
        let may_run = |file: &&EditedFile| {
            let is_changed = !file.is_new && !file.only_adds_tests;
            match file.only_adds_imports {
                true => gain(base, now).is_some_and(|gain| gain > 0),
                false => is_changed || gain(base, now).is_none_or(|gain| gain > 0),
            }
        };
        let files = self.edits.files.iter().filter(may_run);
        let files = files.filter(|it| it.part == Part::Tests && !it.is_removed && is_in(&it.path));
        files.map(|file| file.path.clone()).collect()
    }

    fn failed_by_name(&self, base: &CheckResult, run: &TrialRun) -> Vec<String> {
        fn functions(result: &CheckResult, status: TestStatus) -> HashSet<&str> {
            with_status(result, status)
                .map(|test| without_case(&test.name))
                .collect()
        }
        let check = &self.passed.checks[run.position];
        let now = &check.result;
        let passing = names_with(now, TestStatus::Passed);
        let (failing, skipped) = (
            functions(now, TestStatus::Failed),
            functions(now, TestStatus::Skipped),
        );
        // A case's name may hold a value of the code, and so be another one without the change.
        let tried: HashSet<&str> = tests_of(&run.result).map(|it| it.name.as_str()).collect();
        let with_other_cases: HashSet<&str> = passing
            .difference(&tried)
            .map(|it| without_case(it))
            .collect();
        let skipped_cases = names_with(now, TestStatus::Skipped);
        // A runner that names no passes still counts them.
        let passes_more = gain(&run.result, now).is_none_or(|gain| gain > 0);
        let flaky = check
            .first_failure
            .as_ref()
            .map(|it| functions(it, TestStatus::Failed));
        let failed_before = functions(base, TestStatus::Failed);
        let old_names = names_with(base, TestStatus::Passed);
        let titles = Titles::of(&self.edits.new);
        // A changed snapshot or table changes a test that is itself written as before.
        let has_shared_change = self.edits.files.iter().any(|file| file.has_shared_change);

        let proves = |test: &&TestResult| {
            let function = without_case(&test.name);
            let is_among_passes = passing.contains(lasting_name(test, &passing))
                || with_other_cases.contains(function)
                || (!names_all_passes(now) && passes_more && !skipped.contains(function));
            let passes_now = is_among_passes
                && !failing.contains(function)
                && !skipped_cases.contains(test.name.as_str());
            let is_steady = flaky
                .as_ref()
                .is_none_or(|it| !it.is_empty() && !it.contains(function));
            let is_new =
                names_all_passes(base) && !old_names.contains(lasting_name(test, &old_names));
            let is_touched = is_new || has_shared_change || !titles.find(test).is_empty();
            passes_now && is_steady && (is_touched || failed_before.contains(function))
        };
        let failed = with_status(&run.result, TestStatus::Failed).filter(proves);
        let names: IndexSet<&str> = failed.map(|test| lasting_name(test, &passing)).collect();
        names.into_iter().map(String::from).collect()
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
            // A runner does not pick up every function that looks like a test.
            let has_lost_tests = self.edits.old.iter().any(|it| it.fate == Fate::Removed);
            let added_ones_run = has_lost_tests || gain(base, now).is_none_or(|gain| gain > 0);
            return wanted
                .filter(|test| !test.is_skipped && (added_ones_run || !test.is_added))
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
