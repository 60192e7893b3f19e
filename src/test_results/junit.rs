//! Reads a JUnit XML report as a stream.

use super::findings::{Ending, MAX_TESTS, count};
use super::results::{TestResult, TestStatus, add_line};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};
use std::io::{BufReader, Read};

/// The size of the longest tag or text, which has to fit in memory.
const MAX_PIECE: u64 = 32 << 20;
/// Later failures keep no message, so that a report of nothing but failures fits in memory too.
const MAX_MESSAGES: usize = 10_000;
/// How much of a failure's text is looked at for a message.
const MAX_DETAILS: usize = 2000;

#[derive(Default)]
struct Report {
    tests: Vec<TestResult>,
    test: Option<TestResult>,
    /// The text so far of the failure that is being read.
    details: Option<String>,
    open_suites: usize,
    has_suite: bool,
    /// How many failures the outermost suites say that they have.
    counted_failures: usize,
    failures: usize,
}

/// Gives `None` for a report that is damaged, or is not one.
pub fn read(source: impl Read) -> Option<(Vec<TestResult>, Ending)> {
    let mut reader = Reader::from_reader(BufReader::new(source).take(MAX_PIECE));
    reader.config_mut().expand_empty_elements = true;
    let mut report = Report::default();
    let mut buffer = Vec::new();
    let mut depth = 0_usize;
    while report.tests.len() <= MAX_TESTS {
        buffer.clear();
        reader.get_mut().set_limit(MAX_PIECE);
        let event = reader.read_event_into(&mut buffer).ok()?;
        if reader.get_ref().limit() == 0 {
            return None;
        }
        match event {
            Event::Start(tag) => {
                depth += 1;
                report.open(&tag)?;
            }
            Event::End(tag) => {
                depth = depth.checked_sub(1)?;
                report.close(tag.local_name().as_ref());
            }
            Event::Text(text) => report.add_text(&text),
            Event::CData(text) => report.add_text(&text),
            Event::GeneralRef(entity) => match entity.resolve_char_ref() {
                Ok(Some(character)) => report.add_text(character.encode_utf8(&mut [0; 4])),
                _ => report.add_text(escape::resolve_xml_entity(&entity).unwrap_or_default()),
            },
            Event::Eof if depth == 0 && report.has_suite => {
                let ending = Ending {
                    names_all_failures: report.failures >= report.counted_failures,
                    passed: Some(count(&report.tests, TestStatus::Passed)),
                };
                return Some((report.tests, ending));
            }
            Event::Eof => return None,
            _ => {}
        }
    }
    None
}

impl Report {
    fn open(&mut self, tag: &BytesStart) -> Option<()> {
        match (tag.local_name().as_ref(), &mut self.test) {
            ("testsuites", _) => self.has_suite = true,
            ("testsuite", _) => {
                if self.open_suites == 0 {
                    for number in attributes(tag, ["failures", "errors"])? {
                        let number = number.parse().unwrap_or(0);
                        self.counted_failures = self.counted_failures.saturating_add(number);
                    }
                }
                self.has_suite = true;
                self.open_suites += 1;
            }
            ("testcase", _) => {
                let [class, name, file] = attributes(tag, ["classname", "name", "file"])?;
                let after_class = name.strip_prefix(&class);
                let holds_class =
                    after_class.is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
                let name = if holds_class || class.is_empty() {
                    name
                } else {
                    [class, name].join(".")
                };
                self.test = Some(TestResult {
                    file: (!file.is_empty()).then(|| file.trim_start_matches("./").into()),
                    ..TestResult::new(name, TestStatus::Passed)
                });
            }
            ("skipped", Some(test)) if test.status == TestStatus::Passed => {
                test.status = TestStatus::Skipped;
            }
            ("failure" | "error", Some(test)) => {
                let [message] = attributes(tag, ["message"])?;
                // These are the words of pytest and of JUnit 4 for a test that they cannot load.
                let is_broken =
                    message == "collection failure" || test.name.ends_with(".initializationError");
                test.status = if is_broken {
                    TestStatus::Broken
                } else {
                    TestStatus::Failed
                };
                self.failures += 1;
                if self.failures <= MAX_MESSAGES {
                    if !is_broken {
                        add_line(&mut test.message, &message);
                    }
                    self.details = test.message.is_empty().then(String::new);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn add_text(&mut self, text: &str) {
        if let Some(details) = &mut self.details {
            details.push_str(&text[..text.floor_char_boundary(MAX_DETAILS - details.len())]);
        }
    }

    fn close(&mut self, name: &str) {
        if let (Some(details), Some(test)) = (self.details.take(), &mut self.test) {
            for line in details.lines() {
                add_line(&mut test.message, line);
            }
        }
        match name {
            "testsuite" => self.open_suites = self.open_suites.saturating_sub(1),
            "testcase" => self.tests.extend(self.test.take()),
            _ => {}
        }
    }
}

/// An attribute that is missing is empty.
fn attributes<const N: usize>(tag: &BytesStart, names: [&str; N]) -> Option<[String; N]> {
    let mut values = [const { String::new() }; N];
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute.ok()?;
        if let Some(index) = names.iter().position(|name| *name == attribute.key.0) {
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            values[index] = value.ok()?.into_owned();
        }
    }
    Some(values)
}
