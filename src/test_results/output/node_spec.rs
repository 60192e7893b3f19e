//! `node --test` with the reporter `spec`, which it picks from Node.js 23 on.

use super::runner::{Runner, full_title, indented, without_duration};
use crate::test_results::findings::{Ending, Findings, count};
use crate::test_results::results::{TestResult, TestStatus, add_line};
use std::collections::{HashMap, VecDeque};
use std::mem::take;

#[derive(Default)]
pub struct NodeSpec {
    tests: Vec<TestResult>,
    /// The titles of the suites that have begun, and how many failures there were before each.
    open: Vec<String>,
    failures_before: Vec<usize>,
    failures: usize,
    /// Suites and tests with others inside. Both look the same, but only a test is counted.
    failed_parents: usize,
    /// The places in `tests` of the failures with each title, whose errors follow the counts.
    by_title: HashMap<String, VecDeque<usize>>,
    counted_failures: usize,
    passed: Option<usize>,
    has_counted: bool,
    file: Option<String>,
    explained: Option<usize>,
}

impl Runner for NodeSpec {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        if self.has_counted && !self.read_errors(line) {
            self.finish(findings);
        }
        if self.has_counted {
            return;
        }
        let (indent, text) = indented(line);
        let Some((mark, rest)) = text.split_once(' ') else {
            return;
        };
        let depth = indent / 2;
        match mark {
            "▶" if depth <= self.open.len() => {
                self.close_to(depth);
                self.open.push(rest.into());
                self.failures_before.push(self.failures);
            }
            "✔" | "✖" | "﹣" | "⚠" if depth <= self.open.len() => {
                self.read_result(depth, mark, rest);
            }
            "ℹ" if indent == 0 => self.read_count(rest),
            _ => {}
        }
    }

    /// Other programs print the same marks, so none of them is a sure beginning.
    fn is_under_way(&self) -> bool {
        false
    }

    fn finish(&mut self, findings: &mut Findings) {
        let run = take(self);
        if run.has_counted {
            let named =
                count(&run.tests, TestStatus::Failed) + count(&run.tests, TestStatus::Broken);
            let ending = Ending {
                names_all_failures: run.counted_failures <= named + run.failed_parents,
                passed: run.passed,
            };
            findings.add(run.tests, ending);
        } else if run.failures > 0 {
            findings.add(run.tests, Ending::CUT_SHORT);
        }
    }
}

impl NodeSpec {
    fn close_to(&mut self, depth: usize) {
        self.open.truncate(depth);
        self.failures_before.truncate(depth);
    }

    fn read_result(&mut self, depth: usize, mark: &str, rest: &str) {
        let (timed, is_skipped) = match rest.rsplit_once("ms) # ") {
            Some((start, _)) => (&rest[..start.len() + "ms)".len()], true),
            None => (rest, false),
        };
        let title = without_duration(timed);
        // Only a test that never began has no duration, and it is inside a suite.
        if title == timed && depth == 0 {
            return;
        }
        let status = match mark {
            "✔" if !is_skipped => TestStatus::Passed,
            "✖" if !is_skipped && depth == 0 && is_file(title) => TestStatus::Broken,
            "✖" if !is_skipped => TestStatus::Failed,
            _ => TestStatus::Skipped,
        };
        let is_parent = self.open.get(depth).is_some_and(|open| open == title);
        let holds_failures = is_parent && self.failures_before[depth] < self.failures;
        self.close_to(depth);
        if is_parent && (holds_failures || !status.is_failure()) {
            self.failed_parents += usize::from(status.is_failure());
            return;
        }
        if status.is_failure() {
            self.failures += 1;
            let places = self.by_title.entry(title.into()).or_default();
            places.push_back(self.tests.len());
        }
        let name = full_title(&self.open, title, " > ");
        self.tests.push(TestResult::new(name, status));
    }

    fn read_count(&mut self, count: &str) {
        let (word, number) = count.split_once(' ').unwrap_or_default();
        let number = number.parse::<u32>().ok().map(|number| number as usize);
        match word {
            "pass" => self.passed = number,
            "fail" | "cancelled" => self.counted_failures += number.unwrap_or(0),
            "duration_ms" => self.has_counted = true,
            _ => {}
        }
    }

    /// Says whether the line belongs to the list of errors.
    fn read_errors(&mut self, line: &str) -> bool {
        if let Some(place) = line.strip_prefix("test at ") {
            self.file = place.rsplitn(3, ':').last().map(String::from);
        } else if let Some(title) = line.strip_prefix("✖ ").filter(|_| self.file.is_some()) {
            let places = self.by_title.get_mut(without_duration(title));
            self.explained = places.and_then(VecDeque::pop_front);
            let file = self.file.take();
            if let Some(index) = self.explained {
                self.tests[index].file = file;
            }
        } else if line.starts_with("      at ") {
            self.explained = None;
        } else if let Some(index) = self.explained.filter(|_| line.starts_with(' ')) {
            add_line(&mut self.tests[index].message, line);
        } else {
            return line.is_empty() || line.starts_with([' ', 'ℹ']) || line == "✖ failing tests:";
        }
        true
    }
}

/// A file that cannot be loaded stands in for its tests.
fn is_file(title: &str) -> bool {
    let extension = title.rsplit_once('.').map(|(_, extension)| extension);
    !title.contains(' ')
        && extension.is_some_and(|end| ["js", "cjs", "mjs", "ts", "cts", "mts"].contains(&end))
}
