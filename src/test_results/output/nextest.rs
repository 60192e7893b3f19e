//! `cargo nextest run`.

use super::cargo::{add_panic_line, ends_panic};
use super::runner::{Runner, number_before};
use crate::test_results::findings::{Ending, Findings, count};
use crate::test_results::results::{TestResult, TestStatus};
use indexmap::IndexMap;
use std::mem::take;

/// A status ends in this column. What a test has printed is indented, and so never does.
const STATUS_WIDTH: usize = 12;

#[derive(Default)]
pub struct Nextest {
    is_under_way: bool,
    tests: IndexMap<String, TestResult>,
    /// The test that has last failed, whose output follows.
    failed: Option<usize>,
    is_in_panic: bool,
}

impl Runner for Nextest {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        if !self.is_under_way {
            self.is_under_way = line.starts_with("    Starting ") && line.contains(" across ");
            return;
        }
        let split = line
            .split_at_checked(STATUS_WIDTH)
            .and_then(|(word, rest)| {
                let (_time, rest) = rest.strip_prefix(" [")?.split_once("] ")?;
                Some((word.trim_start(), rest))
            });
        match split {
            Some(("Summary", counts)) => take(self).end(Some(counts), findings),
            Some((word, name)) => self.read_status(word, name),
            None => self.read_output(line.trim_start()),
        }
    }

    fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    fn finish(&mut self, findings: &mut Findings) {
        if self.is_under_way {
            take(self).end(None, findings);
        }
    }
}

impl Nextest {
    /// A test that is tried again has several lines, such as `TRY 2 PASS`, and the last one counts.
    fn read_status(&mut self, word: &str, rest: &str) {
        let status = match word.rsplit(' ').next().unwrap_or(word) {
            _ if word.contains("FAIL") => TestStatus::Failed,
            "PASS" | "LEAK" | "TIMEOUT-PASS" => TestStatus::Passed,
            "SKIP" => TestStatus::Skipped,
            "TIMEOUT" | "TMT" | "ABORT" | "ABRT" | "SEGV" => TestStatus::Failed,
            signal if signal.starts_with("SIG") => TestStatus::Failed,
            _ => return,
        };
        let counted = rest
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(") "));
        let name = counted.map_or(rest, |(_, name)| name).trim_start();
        let test = TestResult::new(name, status);
        let (index, _) = self.tests.insert_full(name.into(), test);
        self.failed = status.is_failure().then_some(index);
        self.is_in_panic = false;
    }

    fn read_output(&mut self, line: &str) {
        self.is_in_panic |= line.starts_with("thread '") || line.starts_with("Error: ");
        self.is_in_panic &= !ends_panic(line) && !line.is_empty();
        if let Some(index) = self.failed.filter(|_| self.is_in_panic) {
            add_panic_line(&mut self.tests[index].message, line);
        }
    }

    /// `counts` begins with `3/5 tests run` if it has stopped early.
    fn end(self, counts: Option<&str>, findings: &mut Findings) {
        let mut tests: Vec<TestResult> = self.tests.into_values().collect();
        tests.sort_by(|a, b| a.name.cmp(&b.name));
        let ending = counts.map_or(Ending::CUT_SHORT, |counts| Ending {
            names_all_failures: !counts.contains('/')
                && number_before(counts, &["failed", "timed", "exec"])
                    == count(&tests, TestStatus::Failed),
            passed: Some(number_before(counts, &["passed"])),
        });
        findings.add(tests, ending);
    }
}
