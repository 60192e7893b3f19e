//! jest. Passing tests only have names with `--verbose`, or if there is one file.

use super::runner::{Runner, full_title, indented, number_before, without_duration};
use crate::test_results::findings::{Ending, Findings, count};
use crate::test_results::results::{TestResult, TestStatus, add_line};
use std::mem::take;

const EXTENSIONS: [&str; 8] = ["js", "jsx", "cjs", "mjs", "ts", "tsx", "cts", "mts"];

#[derive(Default)]
pub struct Jest {
    tests: Vec<TestResult>,
    /// The file that is being reported, after its project's name if it has one.
    file: Option<String>,
    suites: Vec<String>,
    part: Part,
    has_stopped_early: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    /// The list of a file's tests.
    Tree,
    /// The start of an error, before its source and its stack.
    Message,
    /// The failures once more, at the end of a long run.
    Repeats,
    #[default]
    Other,
}

impl Runner for Jest {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        if let Some(counts) = line.strip_prefix("Test Suites: ") {
            self.has_stopped_early = counts.contains(" of ") && !counts.contains("skipped");
            self.file.get_or_insert_default();
        } else if let Some(counts) = line.strip_prefix("Tests: ").filter(|_| self.is_under_way()) {
            let ending = Ending {
                names_all_failures: !self.has_stopped_early
                    && number_before(counts, &["failed"]) == count(&self.tests, TestStatus::Failed),
                passed: Some(number_before(counts, &["passed"])),
            };
            findings.add(take(self).tests, ending);
        } else if self.part == Part::Repeats || line == "Summary of all failing tests" {
            self.part = Part::Repeats;
        } else if let Some(file) = file_heading(line) {
            (self.file, self.part) = (Some(file.into()), Part::Tree);
            self.suites.clear();
        } else if self.is_under_way() {
            self.read_in_file(line);
        }
    }

    fn is_under_way(&self) -> bool {
        self.file.is_some()
    }

    fn finish(&mut self, findings: &mut Findings) {
        if self.is_under_way() {
            findings.add(take(self).tests, Ending::CUT_SHORT);
        }
    }
}

impl Jest {
    fn read_in_file(&mut self, line: &str) {
        let (indent, text) = indented(line);
        if let Some(title) = line.strip_prefix("  ● ") {
            self.part = Part::Message;
            match title {
                "Console" => self.part = Part::Other,
                "Test suite failed to run" => self.add(None, TestStatus::Broken),
                _ => self.add(Some(title), TestStatus::Failed),
            }
        } else if self.part == Part::Tree && indent >= 2 {
            self.read_tree(indent / 2 - 1, text);
        } else if self.part == Part::Message && (indent >= 4 || text.is_empty()) && !is_place(text)
        {
            if let Some(test) = self.tests.last_mut() {
                add_line(&mut test.message, text);
            }
        } else {
            self.part = Part::Other;
        }
    }

    fn read_tree(&mut self, depth: usize, text: &str) {
        self.suites.truncate(depth);
        let (title, status) = match text.split_once(' ').unwrap_or_default() {
            ("✓", title) => (without_duration(title), TestStatus::Passed),
            // The title follows the word `skipped` or `todo`.
            ("○" | "✎", rest) => {
                let (_, title) = rest.split_once(' ').unwrap_or_default();
                (title, TestStatus::Skipped)
            }
            ("✕", _) => return,
            _ => return self.suites.push(text.into()),
        };
        self.add(Some(&full_title(&self.suites, title, " › ")), status);
    }

    fn add(&mut self, title: Option<&str>, status: TestStatus) {
        let file = self.file.as_deref().unwrap_or_default();
        let name = title.map_or(file.into(), |title| format!("{file} › {title}"));
        // Each error of a test has a heading of its own.
        let is_same = |last: &TestResult| last.name == name && last.status == status;
        if !(status.is_failure() && self.tests.last().is_some_and(is_same)) {
            let path = file.rsplit(' ').next().unwrap_or(file);
            self.tests.push(TestResult::new(name, status).in_file(path));
        }
    }
}

/// Reads `FAIL a.test.js (5.1 s)`. With colours, the word has another space on each side.
fn file_heading(line: &str) -> Option<&str> {
    let starts = ["PASS ", "FAIL ", " PASS  ", " FAIL  "];
    let rest = starts.iter().find_map(|start| line.strip_prefix(start))?;
    let measured = rest.rsplit_once(" (").filter(|_| rest.ends_with(')'));
    let file = measured.map_or(rest, |(file, _)| file).trim_start();
    let (_, extension) = file.rsplit_once('.')?;
    EXTENSIONS.contains(&extension).then_some(file)
}

/// Whether the line is part of a stack, or of an excerpt of the source.
pub fn is_place(text: &str) -> bool {
    let after_number = text.trim_start_matches(|c: char| c.is_ascii_digit() || "> ".contains(c));
    after_number.starts_with('|') || text.starts_with("at ") || text.starts_with("❯ ")
}
