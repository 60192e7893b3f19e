//! vitest. Passing tests only have names with the reporter `verbose`.

use super::jest::is_place;
use super::runner::{Runner, is_duration, number_before};
use crate::test_results::findings::{Ending, Findings};
use crate::test_results::results::{TestResult, TestStatus, add_line};
use std::mem::take;

#[derive(Default)]
pub struct Vitest {
    is_under_way: bool,
    tests: Vec<TestResult>,
    section: Section,
    /// The failures at the end of `tests` that share the error that is being read.
    sharing: usize,
    message: String,
    is_past_message: bool,
    failed_tests: usize,
    is_in_doubt: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Progress,
    FailedSuites,
    FailedTests,
}

impl Runner for Vitest {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        self.is_under_way |= line.starts_with(" RUN  v");
        if !self.is_under_way {
            return;
        }
        if line.starts_with('⎯') {
            self.read_rule(line);
        } else if let Some(counts) = line.strip_prefix(" Test Files  ") {
            self.is_in_doubt |= !adds_up(counts);
        } else if let Some(counts) = line.strip_prefix("      Tests  ") {
            self.end_error();
            let ending = Ending {
                names_all_failures: !self.is_in_doubt
                    && adds_up(counts)
                    && number_before(counts, &["failed"]) == self.failed_tests,
                passed: Some(number_before(counts, &["passed"])),
            };
            findings.add(take(self).tests, ending);
        } else if self.section == Section::Progress {
            self.read_progress(line);
        } else if let Some(name) = line.strip_prefix(" FAIL  ") {
            self.add_failure(name.trim_start());
        } else {
            self.is_past_message |= is_place(line.trim_start());
            if !self.is_past_message {
                add_line(&mut self.message, line);
            }
        }
    }

    fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    fn finish(&mut self, findings: &mut Findings) {
        if self.is_under_way {
            findings.add(take(self).tests, Ending::CUT_SHORT);
        }
    }
}

impl Vitest {
    fn read_rule(&mut self, line: &str) {
        self.end_error();
        if line.contains(" Failed Suites ") {
            self.section = Section::FailedSuites;
        } else if line.contains(" Failed Tests ") {
            self.section = Section::FailedTests;
        } else if line.contains(" Unhandled Error") {
            // Such an error fails the run, and belongs to no test.
            self.is_in_doubt = true;
        }
    }

    fn read_progress(&mut self, line: &str) {
        let (name, status) = if let Some(rest) = line.strip_prefix(" ✓ ") {
            let timed = rest.rsplit_once(' ').filter(|(_, end)| is_duration(end));
            (timed.map_or(rest, |(name, _)| name), TestStatus::Passed)
        } else if let Some(name) = line.strip_prefix(" ↓ ") {
            (name, TestStatus::Skipped)
        } else {
            return;
        };
        if name.contains(" > ") {
            self.tests.push(test(name.trim_start(), status));
        }
    }

    fn add_failure(&mut self, name: &str) {
        // A file that cannot be loaded is shown as `a.test.js [ a.test.js ]`.
        let test = match name.split_once(" [ ") {
            Some((file, _)) if !file.contains(" > ") => test(file, TestStatus::Broken),
            _ => test(name, TestStatus::Failed),
        };
        // Each error of a test has a heading of its own.
        let is_same = |last: &TestResult| last.name == test.name && last.status == test.status;
        if !self.tests.last().is_some_and(is_same) {
            self.failed_tests += usize::from(self.section == Section::FailedTests);
            self.sharing += 1;
            self.tests.push(test);
        }
    }

    fn end_error(&mut self) {
        let message = take(&mut self.message);
        for test in self.tests.iter_mut().rev().take(take(&mut self.sharing)) {
            test.message = message.clone();
        }
        self.is_past_message = false;
    }
}

/// The name is such as `project a.test.js > suite > title`.
fn test(name: &str, status: TestStatus) -> TestResult {
    let start = name.split(" > ").next().unwrap_or(name);
    TestResult::new(name, status).in_file(start.rsplit(' ').next().unwrap_or(start))
}

/// Whether nothing is missing from counts such as `1 failed | 2 passed (3)`.
fn adds_up(counts: &str) -> bool {
    let counted = number_before(counts, &["failed", "passed", "skipped", "todo", "expected"]);
    counts == "no tests" || counts.ends_with(&format!("({counted})"))
}
