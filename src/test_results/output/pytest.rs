//! pytest. The names are in its short summary, and with `-v` also in its progress.

use super::runner::{Runner, is_duration, number_before};
use crate::test_results::findings::{Ending, Findings};
use crate::test_results::results::{TestResult, TestStatus, add_line};
use indexmap::IndexMap;
use std::collections::{HashMap, VecDeque};

#[derive(Default)]
pub struct Pytest {
    /// The check's own session, and then those that its tests have run and printed.
    sessions: Vec<Session>,
}

#[derive(Default)]
struct Session {
    has_header: bool,
    part: Part,
    /// Each test's status, and the start of its message.
    tests: IndexMap<String, (TestStatus, String)>,
    /// The errors that stand under each heading. Tests in different files may share a heading.
    errors: HashMap<String, VecDeque<String>>,
    heading: Option<String>,
    failures_in_summary: usize,
    has_stopped_early: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Part {
    #[default]
    Progress,
    Details,
    Summary,
}

impl Runner for Pytest {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        let title = between(line, '=');
        let part = self.sessions.last().map(|session| session.part);
        let has_header = title == Some("test session starts");
        // With `-q` there is no header, and a session begins with whatever it has to show.
        let begins_quietly = match title {
            Some("ERRORS" | "FAILURES" | "short test summary info") => part.is_none(),
            _ => part != Some(Part::Progress) && is_progress(line),
        };
        if has_header || begins_quietly {
            self.sessions.push(Session {
                has_header,
                ..Session::default()
            });
        }
        let Some(session) = self.sessions.last_mut() else {
            return;
        };
        let counts = title.unwrap_or(line);
        if !is_last_line(counts) || (session.has_header && title.is_none()) {
            session.read(line, title);
        } else if let Some(session) = self.sessions.pop()
            && self.sessions.is_empty()
        {
            session.end(Some(counts), findings);
        }
    }

    fn is_under_way(&self) -> bool {
        !self.sessions.is_empty()
    }

    fn finish(&mut self, findings: &mut Findings) {
        if let Some(session) = self.sessions.drain(..).next() {
            session.end(None, findings);
        }
    }
}

impl Session {
    fn read(&mut self, line: &str, title: Option<&str>) {
        match (title, self.part) {
            (Some("short test summary info"), _) => self.part = Part::Summary,
            (Some("ERRORS" | "FAILURES"), _) => self.part = Part::Details,
            (Some(_), _) => self.heading = None,
            _ if between(line, '!').is_some() => self.has_stopped_early = true,
            (None, Part::Progress) => self.read_progress(line),
            (None, Part::Details) => self.read_details(line),
            (None, Part::Summary) => self.read_summary(line),
        }
    }

    /// Reads a line such as `a.py::test_b SKIPPED (why) [ 50%]`.
    fn read_progress(&mut self, line: &str) {
        let (name, rest) = split_name(line, " ");
        let word = rest.split(' ').next().unwrap_or(rest);
        if let Some(status) = status(word).filter(|_| name.contains("::")) {
            self.note(name, status, "");
        }
    }

    fn read_details(&mut self, line: &str) {
        if let Some(heading) = between(line, '_').filter(|text| !text.starts_with("_ ")) {
            let starts = [
                "ERROR at setup of ",
                "ERROR at teardown of ",
                "ERROR collecting ",
            ];
            let name = starts.iter().find_map(|start| heading.strip_prefix(start));
            let name = name.unwrap_or(heading);
            let errors = self.errors.entry(name.into()).or_default();
            errors.push_back(String::new());
            self.heading = Some(name.into());
        } else if between(line, '-').is_some() {
            self.heading = None;
        } else if let (Some(error), Some(heading)) = (line.strip_prefix("E "), &self.heading)
            && let Some(message) = self.errors.get_mut(heading).and_then(VecDeque::back_mut)
        {
            add_line(message, error);
        }
    }

    fn read_summary(&mut self, line: &str) {
        // A subtest's line is such as `SUBFAILED(i=0) a.py::test_b - why`.
        if let Some(rest) = line.strip_prefix("SUBFAILED") {
            let start = rest.find("::").and_then(|end| rest[..end].rfind(' '));
            let (subtest, rest) = rest.split_at(start.unwrap_or(0));
            let (name, message) = split_name(rest.trim_start(), " - ");
            self.failures_in_summary += 1;
            return self.note(&format!("{name} {subtest}"), TestStatus::Failed, message);
        }
        let Some((word, rest)) = line.split_once(' ') else {
            return;
        };
        // Skipped tests are counted by their place, as in `SKIPPED [2] a.py:4`, and have no names.
        let Some(status) = status(word).filter(|_| !rest.starts_with('[')) else {
            return;
        };
        let (name, message) = split_name(rest, " - ");
        self.failures_in_summary += usize::from(status.is_failure());
        if word == "ERROR" && !name.contains("::") {
            self.note(name, TestStatus::Broken, message);
        } else {
            self.note(name, status, message);
        }
    }

    /// A test that passes and then fails in its teardown is listed twice, and has failed.
    fn note(&mut self, name: &str, status: TestStatus, message: &str) {
        let test = self.tests.entry(name.into());
        let (known, kept) = test.or_insert((status, String::new()));
        if status.is_failure() {
            *known = status;
            add_line(kept, message);
        }
    }

    fn end(mut self, counts: Option<&str>, findings: &mut Findings) {
        let mut tests = Vec::with_capacity(self.tests.len());
        for (name, (status, mut message)) in self.tests {
            let (file, within) = name.split_once("::").unwrap_or((&name, &name));
            let file = Some(file.to_owned());
            if status.is_failure() {
                let (path, parameters) = within.split_at(within.find('[').unwrap_or(within.len()));
                let errors = self.errors.get_mut(&(path.replace("::", ".") + parameters));
                let error = errors.and_then(VecDeque::pop_front);
                message = error.filter(|error| !error.is_empty()).unwrap_or(message);
            }
            tests.push(TestResult {
                name,
                file,
                status,
                message,
            });
        }
        let ending = counts.map_or(Ending::CUT_SHORT, |counts| {
            let failures = number_before(counts, &["failed", "error", "errors"]);
            let named = tests.iter().filter(|test| test.status.is_failure()).count();
            Ending {
                names_all_failures: !self.has_stopped_early
                    && (failures == self.failures_in_summary || failures == named),
                passed: Some(number_before(counts, &["passed", "xpassed"])),
            }
        });
        findings.add(tests, ending);
    }
}

fn status(word: &str) -> Option<TestStatus> {
    match word {
        "PASSED" | "XPASS" => Some(TestStatus::Passed),
        "FAILED" | "ERROR" => Some(TestStatus::Failed),
        "SKIPPED" | "XFAIL" => Some(TestStatus::Skipped),
        _ => None,
    }
}

/// Splits a test's name from what follows. Its parameters, in square brackets, may hold anything.
fn split_name<'a>(text: &'a str, separator: &str) -> (&'a str, &'a str) {
    let Some((name, rest)) = text.split_once(separator) else {
        return (text, "");
    };
    if !name.contains('[') {
        return (name, rest);
    }
    match text.find(&format!("]{separator}")) {
        Some(end) => (&text[..=end], &text[end + 1 + separator.len()..]),
        None => (text, ""),
    }
}

/// Gives the title of a line such as `=== title ===`.
fn between(line: &str, rule: char) -> Option<&str> {
    let inside = line.strip_prefix(rule)?.strip_suffix(rule)?;
    let title = inside.trim_matches(rule).strip_prefix(' ')?;
    title.strip_suffix(' ')
}

/// Whether the line is one such as `..F. [100%]`.
fn is_progress(line: &str) -> bool {
    let marks = line.split(' ').next().unwrap_or_default();
    line.ends_with("%]") && !marks.is_empty() && marks.chars().all(|c| ".FEsxXuyR,-".contains(c))
}

/// Whether the text is one such as `1 failed, 2 passed in 61.20s (0:01:01)`.
fn is_last_line(text: &str) -> bool {
    let is_count = |c: char| c.is_ascii_digit();
    (text.starts_with(is_count) || text.starts_with("no tests "))
        && text
            .rsplit_once(" in ")
            .is_some_and(|(_, time)| time.split(' ').next().is_some_and(is_duration))
}
