//! `node --test` with the reporter `tap`, which it picks for a log before Node.js 23.

use super::runner::{Runner, full_title, indented};
use crate::test_results::findings::{Ending, Findings};
use crate::test_results::results::{TestResult, TestStatus, add_line};
use std::mem::take;

const INDENT: usize = 4;

#[derive(Default)]
pub struct NodeTap {
    is_under_way: bool,
    tests: Vec<TestResult>,
    /// The titles of the tests and suites that have begun, from the outermost.
    open: Vec<String>,
    /// The result whose details are being read.
    last: Option<Point>,
    failures: usize,
    counted_failures: usize,
    passed: Option<usize>,
}

struct Point {
    test: TestResult,
    /// Where the keys of its details begin.
    indent: usize,
    is_suite: bool,
    /// Whether it only fails because a test inside it does.
    fails_for_subtest: bool,
    is_in_error: bool,
}

impl Runner for NodeTap {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        self.is_under_way |= line.starts_with("# Subtest: ");
        if !self.is_under_way {
            return;
        }
        let (indent, text) = indented(line);
        if let Some(point) = &mut self.last
            && (indent >= point.indent || text.is_empty())
            && (indent, text) != (point.indent, "...")
        {
            return point.read(indent, text);
        }
        self.add_last();
        if let Some(title) = text.strip_prefix("# Subtest: ") {
            self.open.truncate(indent / INDENT);
            self.open.push(unescape(title));
        } else if let Some(rest) = text.strip_prefix("ok ") {
            self.read_result(indent, rest, TestStatus::Passed);
        } else if let Some(rest) = text.strip_prefix("not ok ") {
            self.read_result(indent, rest, TestStatus::Failed);
        } else if let Some(count) = line.strip_prefix("# ") {
            self.read_count(count, findings);
        }
    }

    fn is_under_way(&self) -> bool {
        self.is_under_way
    }

    fn finish(&mut self, findings: &mut Findings) {
        if self.is_under_way {
            self.add_last();
            findings.add(take(&mut self.tests), Ending::CUT_SHORT);
        }
    }
}

impl NodeTap {
    fn read_result(&mut self, indent: usize, rest: &str, status: TestStatus) {
        let title = rest.split_once(" - ").map_or("", |(_, title)| title);
        // A `#` in a title is escaped, so this one begins `SKIP` or `TODO`.
        let (title, status) = match title.split_once(" # ") {
            Some((title, _)) => (title, TestStatus::Skipped),
            None => (title, status),
        };
        self.open.truncate(indent / INDENT);
        self.last = Some(Point {
            test: TestResult::new(full_title(&self.open, &unescape(title), " > "), status),
            indent: indent + 2,
            is_suite: false,
            fails_for_subtest: false,
            is_in_error: false,
        });
    }

    fn add_last(&mut self) {
        let Some(point) = self.last.take() else {
            return;
        };
        let has_failed = point.test.status.is_failure();
        self.failures += usize::from(has_failed && !point.is_suite);
        if !point.fails_for_subtest && (has_failed || !point.is_suite) {
            self.tests.push(point.test);
        }
    }

    fn read_count(&mut self, count: &str, findings: &mut Findings) {
        let (word, number) = count.split_once(' ').unwrap_or_default();
        let number = number.parse::<u32>().ok().map(|number| number as usize);
        match word {
            "pass" => (self.passed, self.counted_failures) = (number, 0),
            "fail" | "cancelled" => self.counted_failures += number.unwrap_or(0),
            "duration_ms" => {
                let ending = Ending {
                    names_all_failures: self.failures == self.counted_failures,
                    passed: self.passed,
                };
                findings.add(take(self).tests, ending);
            }
            _ => {}
        }
    }
}

impl Point {
    fn read(&mut self, indent: usize, text: &str) {
        if indent > self.indent || text.is_empty() {
            if self.is_in_error {
                add_line(&mut self.test.message, text);
            }
            return;
        }
        let (key, value) = text.split_once(": ").unwrap_or_default();
        let value = value.trim_matches(['\'', '"']);
        self.is_in_error = key == "error";
        match key {
            "type" => self.is_suite = value == "suite",
            "failureType" => self.fails_for_subtest = value == "subtestsFailed",
            "location" => self.test.file = value.rsplitn(3, ':').last().map(String::from),
            // Only a whole file has one.
            "exitCode" => self.test.status = TestStatus::Broken,
            "error" if value != "|-" => add_line(&mut self.test.message, value),
            _ => {}
        }
    }
}

fn unescape(title: &str) -> String {
    title.replace("\\#", "#").replace("\\\\", "\\")
}
