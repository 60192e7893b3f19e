//! mocha. Every usual reporter lists the failures at the end, and `spec` shows the other tests.

use super::runner::{Runner, full_title, indented, without_duration};
use crate::test_results::findings::{Ending, Findings};
use crate::test_results::results::{TestResult, TestStatus, add_line};
use std::mem::take;

#[derive(Default)]
pub struct Mocha {
    /// mocha does not say when it begins, so these are only kept if its counts follow.
    tests: Vec<TestResult>,
    suites: Vec<String>,
    blank_lines: usize,
    /// Whether the last line was a test outside any suite.
    follows_root_test: bool,
    list: Option<FailureList>,
}

/// The counts, and the failures that follow them.
#[derive(Default)]
struct FailureList {
    passing: usize,
    failing: usize,
    failures: Vec<TestResult>,
    /// Where the next part of the last failure's title would begin.
    title_indent: Option<usize>,
    is_in_stack: bool,
}

impl Runner for Mocha {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        let (indent, text) = indented(line);
        if self
            .list
            .as_mut()
            .is_some_and(|list| !list.read(indent, text))
        {
            self.finish(findings);
        }
        if text.is_empty() {
            self.blank_lines += 1;
            return;
        }
        let blank_lines = take(&mut self.blank_lines);
        if self.list.is_some() {
            return;
        }
        if let Some(passing) = count(indent, without_duration(text), " passing") {
            self.list = Some(FailureList {
                passing,
                ..FailureList::default()
            });
        } else if text.starts_with("Exception during run:") {
            findings.doubt_failures();
        } else if indent >= 2 && indent % 2 == 0 {
            self.read_tree(indent / 2 - 1, text, blank_lines > 0);
        } else if text.starts_with("> ") {
            // npm has begun another script, so what looked like tests was something else.
            self.tests.clear();
        }
    }

    fn is_under_way(&self) -> bool {
        let list = self.list.as_ref();
        list.is_some_and(|list| list.failures.len() < list.failing)
    }

    fn finish(&mut self, findings: &mut Findings) {
        let Self {
            mut tests, list, ..
        } = take(self);
        if let Some(mut list) = list {
            let ending = Ending {
                names_all_failures: list.failures.len() == list.failing,
                passed: Some(list.passing),
            };
            tests.append(&mut list.failures);
            findings.add(tests, ending);
        }
    }
}

impl Mocha {
    fn read_tree(&mut self, depth: usize, text: &str, follows_blank_line: bool) {
        if depth > self.suites.len() {
            return;
        }
        let (mark, title) = text.split_once(' ').unwrap_or_default();
        let status = match mark {
            "✔" | "✓" => Some(TestStatus::Passed),
            "-" => Some(TestStatus::Skipped),
            _ if failure_number(mark).is_some() => Some(TestStatus::Failed),
            _ => None,
        };
        let may_be_suite = depth > 0 || follows_blank_line || self.follows_root_test;
        self.follows_root_test = depth == 0 && status.is_some();
        match status {
            Some(TestStatus::Failed) => {}
            Some(status) => {
                let name = full_title(&self.suites[..depth], without_duration(title), " ");
                self.tests.push(TestResult::new(name, status));
            }
            None if may_be_suite => {
                self.suites.truncate(depth);
                self.suites.push(text.into());
            }
            None => {}
        }
    }
}

impl FailureList {
    /// Says whether the line belongs to the list.
    fn read(&mut self, indent: usize, text: &str) -> bool {
        let (mark, title) = text.split_once(' ').unwrap_or_default();
        let title_indent = self.title_indent.take();
        let is_complete = self.failures.len() >= self.failing;
        if self.failing == 0 {
            self.failing = count(indent, text, " failing").unwrap_or(0);
            return self.failing > 0 || text.is_empty() || text.ends_with(" pending");
        } else if indent == 2 && failure_number(mark) == Some(self.failures.len() + 1) {
            self.failures
                .push(TestResult::new(title, TestStatus::Failed));
            (self.title_indent, self.is_in_stack) = (Some(7), false);
        } else if let Some(test) = self.failures.last_mut() {
            if title_indent == Some(indent) {
                test.name = format!("{} {text}", test.name);
                self.title_indent = Some(indent + 2);
                return true;
            }
            if title_indent.is_some() && test.name.ends_with(':') {
                test.name.pop();
            }
            if is_complete && indent < 4 && !text.is_empty() && (self.is_in_stack || indent == 2) {
                return false;
            }
            self.is_in_stack |= indent == 6 && mark == "at";
            if !self.is_in_stack {
                add_line(&mut test.message, text);
            }
        }
        true
    }
}

/// Reads a line such as `  2 passing`.
fn count(indent: usize, text: &str, word: &str) -> Option<usize> {
    let number = text.strip_suffix(word).filter(|_| indent == 2)?;
    number.parse().ok()
}

fn failure_number(mark: &str) -> Option<usize> {
    mark.strip_suffix(')')?.parse().ok()
}
