//! `go test`. Passing tests only have names with `-v`.

use super::runner::{Runner, indented, without_duration};
use crate::test_results::findings::{Ending, Findings, count};
use crate::test_results::results::{TestResult, TestStatus, add_line};
use std::collections::{HashMap, HashSet};
use std::mem::take;

#[derive(Default)]
pub struct Go {
    package: Package,
    /// What the compiler has said of each package.
    compiler_errors: HashMap<String, String>,
    compiling: Option<String>,
}

/// A package's own name only follows its tests.
#[derive(Default)]
struct Package {
    tests: Vec<TestResult>,
    /// What each test has logged, which comes before its result with `-v`, and otherwise after.
    messages: HashMap<String, String>,
    speaker: Option<String>,
    is_verbose: bool,
    /// Whether its binary got to say `PASS` or `FAIL`, which a panic or an exit keeps it from.
    has_ended: bool,
}

impl Runner for Go {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        if let Some(rest) = line.strip_prefix("ok  \t") {
            take(&mut self.package).end(first_word(rest), true, findings);
        } else if let Some(rest) = line.strip_prefix("FAIL\t") {
            let name = first_word(rest);
            if rest.ends_with(" failed]") {
                findings.add(vec![self.broken(name)], BUILT_NOTHING);
            } else {
                take(&mut self.package).end(name, false, findings);
            }
        } else if let Some(rest) = line.strip_prefix("# ") {
            self.compiling = Some(first_word(rest).trim_end_matches("_test").into());
        } else if let Some(name) = self.compiling.as_ref().filter(|_| line.contains(".go:")) {
            add_line(self.compiler_errors.entry(name.clone()).or_default(), line);
        } else {
            self.compiling = None;
            self.package.read(line);
        }
    }

    fn is_under_way(&self) -> bool {
        self.package.is_verbose || !self.package.tests.is_empty()
    }

    /// Without their package, the tests' names would not be those of other runs.
    fn finish(&mut self, findings: &mut Findings) {
        if self.is_under_way() {
            findings.add(Vec::new(), Ending::CUT_SHORT);
        }
    }
}

/// The other packages are tested all the same.
const BUILT_NOTHING: Ending = Ending {
    names_all_failures: true,
    passed: Some(0),
};

impl Go {
    fn broken(&mut self, package: &str) -> TestResult {
        TestResult {
            message: self.compiler_errors.remove(package).unwrap_or_default(),
            ..TestResult::new(package, TestStatus::Broken)
        }
    }
}

impl Package {
    fn read(&mut self, line: &str) {
        let (indent, text) = indented(line);
        if let Some((word, name)) = line
            .strip_prefix("=== ")
            .and_then(|rest| rest.split_once(' '))
            && ["RUN", "CONT", "NAME"].contains(&word)
        {
            self.is_verbose = true;
            self.speaker = Some(name.trim_start().into());
        } else if let Some((status, name)) = result(text) {
            // The result of a subtest is indented. Any other is something that a test has logged.
            if indent == 0 || name.contains('/') {
                self.tests.push(TestResult::new(name, status));
                self.speaker = Some(name.into());
                self.has_ended = false;
            }
        } else if line == "PASS" || line == "FAIL" {
            self.has_ended = true;
        } else if let Some(speaker) = &self.speaker
            && (indent > 0 || line.starts_with("panic: "))
        {
            add_line(self.messages.entry(speaker.clone()).or_default(), text);
        }
    }

    fn end(mut self, package: &str, is_ok: bool, findings: &mut Findings) {
        let failed = self.tests.iter().filter(|test| test.status.is_failure());
        let parents: HashSet<String> = failed
            .flat_map(|test| {
                let ends = test.name.match_indices('/');
                ends.map(|(end, _)| test.name[..end].to_owned())
            })
            .collect();
        // A test that only fails because its subtest does is no failure of its own.
        self.tests
            .retain(|test| !parents.contains(&test.name) || self.messages.contains_key(&test.name));
        for test in &mut self.tests {
            if test.status.is_failure() {
                test.message = self.messages.remove(&test.name).unwrap_or_default();
            }
            test.name = format!("{package}.{}", test.name);
        }
        let has_failures = count(&self.tests, TestStatus::Failed) > 0;
        let ending = Ending {
            names_all_failures: is_ok || (self.has_ended && has_failures),
            passed: (self.is_verbose || is_ok && self.has_ended)
                .then(|| count(&self.tests, TestStatus::Passed)),
        };
        findings.add(self.tests, ending);
    }
}

/// Reads `--- FAIL: TestA (0.00s)`.
fn result(text: &str) -> Option<(TestStatus, &str)> {
    let (word, rest) = text.strip_prefix("--- ")?.split_once(": ")?;
    let status = match word {
        "PASS" => TestStatus::Passed,
        "FAIL" => TestStatus::Failed,
        "SKIP" => TestStatus::Skipped,
        _ => return None,
    };
    Some((status, without_duration(rest)))
}

fn first_word(text: &str) -> &str {
    text.split_whitespace().next().unwrap_or_default()
}
