//! Python's unittest, and Django's runner. Passing tests only have names with `-v`.

use super::runner::{Runner, number_before};
use crate::test_results::findings::{Ending, Findings};
use crate::test_results::results::{TestResult, TestStatus, add_line};
use std::collections::HashSet;
use std::mem::take;

const RULE_LENGTH: usize = 70;
/// What stands in place of a test's class when its module cannot be imported.
const NOT_IMPORTED: &str = "unittest.loader._FailedTest.";
const FIXTURES: [&str; 4] = [
    "setUpClass",
    "tearDownClass",
    "setUpModule",
    "tearDownModule",
];

#[derive(Default)]
pub struct Unittest {
    tests: Vec<TestResult>,
    /// The test that `-v` has announced, and not yet given a result.
    running: Option<String>,
    follows_rule: bool,
    /// Each failure has an entry. A test may have several, and a fixture may have one too.
    entries: usize,
    failed: HashSet<String>,
    /// Whether the lines of a traceback have given way to its error.
    is_in_error: bool,
    ran: Option<usize>,
}

impl Runner for Unittest {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        let is_rule = |mark: u8| line.len() == RULE_LENGTH && line.bytes().all(|byte| byte == mark);
        let follows_rule =
            std::mem::replace(&mut self.follows_rule, is_rule(b'=') || is_rule(b'-'));
        if self.follows_rule {
            self.is_in_error = false;
        } else if follows_rule && line.starts_with("Ran ") {
            self.ran = Some(number_before(line, &["test", "tests"]));
        } else if let Some((_, title)) = line.split_once(": ").filter(|(word, _)| {
            (follows_rule || self.entries > 0 && *word == "UNEXPECTED SUCCESS")
                && ["FAIL", "ERROR", "UNEXPECTED SUCCESS"].contains(word)
        }) {
            self.add_failure(title);
        } else if let Some(ran) = self.ran {
            if line.starts_with("OK") || line.starts_with("FAILED (") || line == "NO TESTS RAN" {
                take(self).end(ran, line, findings);
            }
        } else if self.entries > 0 {
            self.read_traceback(line);
        } else {
            self.read_progress(line);
        }
    }

    fn is_under_way(&self) -> bool {
        self.entries > 0
    }

    fn finish(&mut self, findings: &mut Findings) {
        if !self.tests.is_empty() {
            findings.add(take(&mut self.tests), Ending::CUT_SHORT);
        }
    }
}

impl Unittest {
    /// A docstring, or what the test prints, may stand between its name and its result.
    fn read_progress(&mut self, line: &str) {
        if line.starts_with("test")
            && let Some((name, _)) = split_title(line)
        {
            self.running = Some(name);
        }
        if self.running.is_none() {
            return;
        }
        let status = match line.rsplit_once(" ... ").map_or(line, |(_, result)| result) {
            "ok" => TestStatus::Passed,
            "expected failure" => TestStatus::Skipped,
            result if result.starts_with("skipped ") => TestStatus::Skipped,
            "FAIL" | "ERROR" => return self.running = None,
            _ => return,
        };
        let name = self.running.take();
        self.tests
            .extend(name.map(|name| TestResult::new(name, status)));
    }

    fn add_failure(&mut self, title: &str) {
        let Some((name, subtest)) = split_title(title) else {
            return;
        };
        self.entries += 1;
        self.is_in_error = false;
        if !FIXTURES.iter().any(|fixture| title.starts_with(fixture)) {
            self.failed.insert(name.clone());
        }
        let test = match name.strip_prefix(NOT_IMPORTED) {
            Some(module) => TestResult::new(module, TestStatus::Broken),
            None => TestResult::new(name + &without_addresses(subtest), TestStatus::Failed),
        };
        self.tests.push(test);
    }

    fn read_traceback(&mut self, line: &str) {
        let Some(test) = self.tests.last_mut() else {
            return;
        };
        if line.starts_with("Traceback (") {
            self.is_in_error = false;
            test.message.clear();
        } else if self.is_in_error || !line.starts_with(' ') {
            self.is_in_error = true;
            add_line(&mut test.message, line);
        }
    }

    /// `result` is such as `FAILED (failures=1, skipped=2)`.
    fn end(mut self, ran: usize, result: &str, findings: &mut Findings) {
        let sum = |wanted: &[&str]| -> usize {
            let counts = result.split(['(', ',', ')']);
            counts
                .filter_map(|count| count.trim().split_once('='))
                .filter(|(word, _)| wanted.contains(word))
                .filter_map(|(_, number)| number.parse::<u32>().ok())
                .map(|number| number as usize)
                .sum()
        };
        for test in &mut self.tests {
            test.file = Some(file_of(test));
        }
        let not_passed = self.failed.len() + sum(&["skipped", "expected failures"]);
        let failures = sum(&["failures", "errors", "unexpected successes"]);
        let ending = Ending {
            names_all_failures: self.entries == failures,
            passed: ran.checked_sub(not_passed),
        };
        findings.add(self.tests, ending);
    }
}

/// Splits `test_b (a.A.test_b) (i=0)` into the full name and the rest. Before Python 3.11, the
/// brackets hold only the class.
fn split_title(title: &str) -> Option<(String, &str)> {
    let (method, rest) = title.split_once(" (")?;
    let (place, rest) = rest.split_once(')')?;
    if method.contains(' ') || place.contains(' ') {
        return None;
    }
    let class = place.strip_suffix(&format!(".{method}")).unwrap_or(place);
    Some((format!("{class}.{method}"), rest))
}

/// A subtest's parameters may show objects by their addresses, which differ from run to run.
fn without_addresses(text: &str) -> String {
    let mut parts = text.split(" at 0x");
    let start = parts.next().unwrap_or_default();
    let others = parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_hexdigit()));
    std::iter::once(start).chain(others).collect()
}

/// Takes the module to be all that comes before the class and the method.
fn file_of(test: &TestResult) -> String {
    let name = test.name.split(' ').next().unwrap_or_default();
    let module = match test.status {
        TestStatus::Broken => name,
        _ => name.rsplitn(3, '.').last().unwrap_or(name),
    };
    format!("{}.py", module.replace('.', "/"))
}
