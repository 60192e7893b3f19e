//! Finds the earlier tests that no longer run, or that do not pass as they were written.

use super::exceptions::{Exception, Loss};
use super::names::{
    Titles, Written, gain, lasting_name, names_all_passes, own_part, tests_of, with_status,
    without_case,
};
use crate::attempt::checks::{CheckResult, Passed, TrialRun};
use crate::test_files::{EditedFile, Fate, OldTest, Part, TestEdits};
use crate::test_results::TestResult;
use crate::test_results::TestStatus::{self, Broken, Failed, Skipped};
use std::collections::{HashMap, HashSet};

pub struct EarlierTests<'a> {
    pub checks: &'a [String],
    /// The positions of the checks that run tests. The others are linters.
    pub test_checks: &'a [usize],
    pub edits: &'a TestEdits,
    /// How the checks that run tests have fared on the base.
    pub base: &'a [TrialRun],
    pub passed: &'a Passed,
    /// How the earlier tests have fared on the new code, if they had to be tried apart.
    pub as_written: Option<&'a [TrialRun]>,
}

/// The exceptions found so far, each once.
struct Found<'a> {
    edits: &'a TestEdits,
    titles: Titles<'a, OldTest>,
    names: HashSet<String>,
    all: Vec<Exception>,
}

impl Found<'_> {
    fn add(&mut self, exception: Exception) {
        if self.names.insert(exception.name.clone()) {
            self.all.push(exception);
        }
    }

    fn add_result(&mut self, test: &TestResult, loss: Loss) {
        let written = self.titles.find(test);
        let exception = Exception::of_result(test, &written, self.edits, loss);
        // The same test must not come up again under the name that it has in its file.
        let own = written.iter().filter(|it| exception.is_about(it));
        let own: Vec<String> = own.map(|it| it.name()).collect();
        self.add(exception);
        self.names.extend(own);
    }

    fn add_files<'f>(&mut self, files: impl Iterator<Item = &'f EditedFile>, loss: Loss) {
        files.for_each(|file| self.add(Exception::of_file(&file.path, loss)));
    }
}

impl EarlierTests<'_> {
    pub fn exceptions(&self) -> Vec<Exception> {
        let mut found = Found {
            edits: self.edits,
            titles: Titles::of(&self.edits.old),
            names: HashSet::new(),
            all: Vec::new(),
        };
        self.missing_by_name(&mut found);
        if !self.base.iter().all(|base| self.has_all_names(base)) {
            self.missing_by_file(&mut found);
        }
        if let Some(runs) = self.as_written {
            self.failing(runs, &mut found);
        }
        // New tests can make up for earlier ones that have gone where the runner does not look.
        let gains = self
            .base
            .iter()
            .map(|base| gain(&base.result, self.now(base)));
        let added = self.edits.added_count().cast_signed();
        let falls_short = self.edits.has_regrouped_tests
            && gains
                .sum::<Option<isize>>()
                .is_some_and(|gain| gain < added);
        for base in self.base {
            let now = self.now(base);
            let has_fallen = gain(&base.result, now).is_some_and(|gain| gain < 0) || falls_short;
            let is_silent =
                base.result.has_passed && base.result.tests.is_some() && now.tests.is_none();
            if is_silent || (has_fallen && !self.has_all_names(base) && found.all.is_empty()) {
                let files = self.edits.altered_files().map(|file| file.path.clone());
                let check = &self.checks[base.position];
                found.add(Exception::of_check(
                    check,
                    files.collect(),
                    Loss::FewerTests,
                ));
            }
        }
        found.all
    }

    /// Whether every earlier test has been run as it was written, even if some have failed.
    pub fn have_all_been_tried(&self) -> bool {
        let runs = self.as_written.unwrap_or_default().iter();
        runs.filter(|run| self.test_checks.contains(&run.position))
            .all(has_run_to_end)
    }

    fn now(&self, base: &TrialRun) -> &CheckResult {
        &self.passed.checks[base.position].result
    }

    fn has_all_names(&self, base: &TrialRun) -> bool {
        names_all_passes(&base.result) && names_all_passes(self.now(base))
    }

    /// Goes by the runners' names. A test that has failed on the base must not vanish either.
    fn missing_by_name(&self, found: &mut Found) {
        let before = || self.base.iter().flat_map(|base| tests_of(&base.result));
        let now = || self.base.iter().flat_map(|base| tests_of(self.now(base)));
        let old_names: HashSet<&str> = before().map(|test| test.name.as_str()).collect();
        let statuses: HashMap<&str, TestStatus> =
            now().map(|it| (it.name.as_str(), it.status)).collect();
        let functions: HashSet<&str> = now()
            .filter(|it| it.status != Skipped)
            .map(|it| without_case(&it.name))
            .collect();
        let is_newcomer =
            |test: &&TestResult| test.status != Skipped && !old_names.contains(test.name.as_str());
        let mut newcomers = Newcomers::of(now().filter(is_newcomer));

        for base in self.base {
            for test in tests_of(&base.result).filter(|it| !matches!(it.status, Skipped | Broken)) {
                let loss = match statuses.get(test.name.as_str()) {
                    Some(Skipped) => Loss::Skipped,
                    // The code under test can force the runner's exit status.
                    Some(Failed) if test.status != Failed => Loss::Fails,
                    None if names_all_passes(self.now(base)) => Loss::Gone,
                    _ => continue,
                };
                let written = found.titles.find(test);
                // A runner also names a failed hook, and a case only while it fails.
                let is_no_test = test.status == Failed
                    && loss == Loss::Gone
                    && (functions.contains(without_case(&test.name)) || is_hook(&test.name));
                if !is_no_test && (loss != Loss::Gone || !newcomers.take_successor(test, &written))
                {
                    let is_skipped = written.iter().any(|it| it.is_newly_skipped);
                    found.add_result(test, if is_skipped { Loss::Skipped } else { loss });
                }
            }
        }
    }

    /// Goes by what is written in the files, for runners that do not name every test.
    fn missing_by_file(&self, found: &mut Found) {
        for exception in Exception::all_written(self.edits) {
            found.add(exception);
        }
        let files = || self.edits.files.iter();
        let with_tests: HashSet<&str> = self.edits.old.iter().map(|it| it.file.as_str()).collect();
        let has_counts = self.base.iter().all(|base| base.result.tests.is_some());
        let is_lost = |file: &&EditedFile| {
            file.is_removed && file.part == Part::Tests && !with_tests.contains(file.path.as_str())
        };
        found.add_files(files().filter(is_lost).filter(|_| !has_counts), Loss::Gone);
        let settings = files().filter(|file| file.part == Part::RunnerSettings);
        // A base that has failed early names few tests, whatever the settings are.
        let has_names = self
            .base
            .iter()
            .all(|base| names_all_passes(self.now(base)));
        let is_explained = has_names && !found.all.is_empty();
        found.add_files(settings.filter(|_| !is_explained), Loss::MayHideTests);
    }

    /// Goes by how the earlier tests have fared on the new code.
    fn failing(&self, runs: &[TrialRun], found: &mut Found) {
        let altered = |part: Part| self.edits.altered_files().filter(move |it| it.part == part);
        let (linters, runs): (Vec<_>, Vec<_>) = runs
            .iter()
            .partition(|run| !self.test_checks.contains(&run.position));
        let passing = self
            .base
            .iter()
            .flat_map(|base| with_status(&base.result, TestStatus::Passed));
        let passing: HashSet<&str> = passing.map(|test| test.name.as_str()).collect();
        let mut has_named_any = false;
        for test in runs.iter().flat_map(|run| tests_of(&run.result)) {
            if test.status == Failed {
                let name = lasting_name(test, &passing).into();
                found.add_result(
                    &TestResult {
                        name,
                        ..test.clone()
                    },
                    Loss::Fails,
                );
                has_named_any = true;
            }
        }

        // A changed test counts unless it is seen to pass as it was, or never ran.
        let with_passed = |runs: &[&TrialRun]| -> HashSet<String> {
            let passed = runs
                .iter()
                .flat_map(|run| with_status(&run.result, TestStatus::Passed));
            passed
                .flat_map(|test| found.titles.find(test))
                .map(Written::name)
                .collect()
        };
        let base: Vec<&TrialRun> = self.base.iter().collect();
        let (ran_before, holds) = (with_passed(&base), with_passed(&runs));
        let has_names = |runs: &[&TrialRun]| runs.iter().all(|run| names_all_passes(&run.result));
        let is_whole = self.have_all_been_tried();
        for test in self
            .edits
            .old
            .iter()
            .filter(|test| test.fate == Fate::Changed)
        {
            let is_known_to_have_run = ran_before.contains(&test.name());
            let is_in_doubt = match is_whole {
                true => is_known_to_have_run && has_names(&runs),
                false => is_known_to_have_run || !has_names(&base),
            };
            if is_in_doubt && !holds.contains(&test.name()) {
                found.add(Exception::of_written(test, Loss::NotShown));
                has_named_any = true;
            }
        }

        let broken = runs.iter().flat_map(|run| with_status(&run.result, Broken));
        for file in broken.filter_map(|test| test.file.as_ref()) {
            if !found.all.iter().any(|it| it.files.contains(file)) {
                found.add(Exception::of_file(file, Loss::Fails));
            }
            has_named_any = true;
        }
        // A test that is gone explains why the others could not be built.
        if !is_whole && !has_named_any && found.all.is_empty() {
            let loss = if has_names(&base) {
                Loss::NotShown
            } else {
                Loss::Fails
            };
            found.add_files(self.edits.altered_files(), loss);
            if found.all.is_empty() {
                found.add_files(self.edits.files.iter(), loss);
            }
        }
        if linters.iter().any(|run| !run.result.has_passed) {
            found.add_files(altered(Part::LinterSettings), Loss::Loosened);
        }
    }
}

pub fn has_run_to_end(run: &TrialRun) -> bool {
    let result = &run.result;
    let names_all_failures = result
        .tests
        .as_ref()
        .is_some_and(|it| it.names_all_failures);
    let has = |status| with_status(result, status).next().is_some();
    result.has_passed || (names_all_failures && has(Failed) && !has(Broken))
}

fn is_hook(name: &str) -> bool {
    name.contains("\" hook")
        || ["setUp", "tearDown"]
            .iter()
            .any(|it| own_part(name).starts_with(it))
}

/// The tests that run now under a name that the base does not have.
struct Newcomers<'a> {
    /// Each is listed under its own part, and under each ending of its name that may be a title.
    by_title: HashMap<&'a str, Vec<&'a str>>,
    taken: HashSet<&'a str>,
}

impl<'a> Newcomers<'a> {
    fn of(tests: impl Iterator<Item = &'a TestResult>) -> Self {
        let mut by_title: HashMap<&str, Vec<&str>> = HashMap::new();
        for name in tests.map(|test| test.name.as_str()) {
            let endings = name.match_indices(' ').map(|(space, _)| &name[space + 1..]);
            for title in endings.chain(name.split(" > ")).chain([own_part(name)]) {
                by_title.entry(title).or_default().push(name);
            }
        }
        Self {
            by_title,
            taken: HashSet::new(),
        }
    }

    /// Whether a test runs on under another name. No newcomer stands for two tests.
    fn take_successor(&mut self, test: &TestResult, written: &[&OldTest]) -> bool {
        let mut titles: Vec<&str> = Vec::new();
        for written in written {
            match &written.fate {
                Fate::Removed => {}
                Fate::Renamed(title) => titles.push(title),
                Fate::Same | Fate::Changed => titles.push(&written.title),
            }
        }
        if written.is_empty() || !titles.is_empty() {
            titles.insert(0, own_part(&test.name));
        }
        titles.into_iter().any(|title| {
            let names = self.by_title.get_mut(title);
            names.is_some_and(|names| {
                std::iter::from_fn(|| names.pop()).any(|it| self.taken.insert(it))
            })
        })
    }
}
