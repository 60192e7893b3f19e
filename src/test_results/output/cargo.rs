//! `cargo test`, which runs one binary of tests after another.

use super::runner::{Runner, number_before};
use crate::test_results::findings::{Ending, Findings, count};
use crate::test_results::results::{TestResult, TestStatus, add_line};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;

#[derive(Default)]
pub struct Cargo {
    /// The name and the source file of the binary that Cargo has announced.
    target: Option<(String, String)>,
    binary: Option<Binary>,
    /// Whether a binary has failed, with no sign yet that Cargo ran the others all the same.
    may_have_stopped: bool,
    compiler_errors: String,
    broken: BTreeSet<String>,
}

#[derive(Default)]
struct Binary {
    /// Tests end in any order, so they are sorted.
    tests: BTreeMap<String, TestResult>,
    is_past_progress: bool,
    /// The test whose output is being shown.
    shown: Option<String>,
    /// The names under the last `failures:`, if nothing else has followed them.
    listed: Option<Vec<String>>,
    /// How many binaries that a failed test has run and printed are still open.
    nested: usize,
}

impl Runner for Cargo {
    fn read(&mut self, line: &str, findings: &mut Findings) {
        let begins = line.starts_with("running ") && number_before(line, &["test", "tests"]) > 0
            || line == "running 0 tests";
        let has_failed = line.starts_with("error: ") && line.contains("failed, to rerun pass");
        match (&mut self.binary, line.strip_prefix("test result: ")) {
            (Some(binary), _) if begins => binary.nested += 1,
            (Some(binary), Some(_)) if binary.nested > 0 => binary.nested -= 1,
            (Some(_), Some(counts)) => self.end_binary(Some(counts), findings),
            (Some(binary), None) if binary.nested > 0 => {}
            (Some(binary), None) if has_failed && !binary.is_past_progress => {
                self.end_binary(None, findings);
            }
            (Some(binary), None) => binary.read(line),
            (None, _) if begins => self.binary = Some(Binary::default()),
            (None, _) => self.read_between_binaries(line, findings),
        }
    }

    fn is_under_way(&self) -> bool {
        self.binary.is_some()
    }

    fn finish(&mut self, findings: &mut Findings) {
        self.end_binary(None, findings);
        if self.may_have_stopped {
            findings.doubt_failures();
        }
    }
}

impl Cargo {
    fn read_between_binaries(&mut self, line: &str, findings: &mut Findings) {
        let text = line.trim_start();
        if let Some(target) = text.strip_prefix("Running ").and_then(target) {
            self.target = Some(target);
        } else if text.starts_with("Doc-tests ") {
            self.target = None;
        } else if line.starts_with("    Finished ") && take(&mut self.may_have_stopped) {
            // Another `cargo` has begun.
            findings.doubt_failures();
        } else if let Some(rest) = line.strip_prefix("error: could not compile `") {
            let name = rest.split('`').next().unwrap_or(rest);
            if self.broken.insert(name.into()) {
                let test = TestResult {
                    message: take(&mut self.compiler_errors),
                    ..TestResult::new(name, TestStatus::Broken)
                };
                findings.add(vec![test], Ending::CUT_SHORT);
            }
        } else if line.starts_with("error: ") && number_before(line, &["target", "targets"]) > 0 {
            // Cargo only counts the failed targets with `--no-fail-fast`.
            self.may_have_stopped = false;
        } else if line.starts_with("error: test failed, to rerun") && self.target.take().is_some() {
            // The binary has a harness of its own, which names no tests.
            findings.doubt_failures();
        } else if line.starts_with("error")
            || text.starts_with("--> ") && !self.compiler_errors.is_empty()
        {
            add_line(&mut self.compiler_errors, line);
        }
    }

    fn end_binary(&mut self, counts: Option<&str>, findings: &mut Findings) {
        let Some(mut binary) = self.binary.take() else {
            return;
        };
        for name in binary.listed.take().unwrap_or_default() {
            binary.test(&name).status = TestStatus::Failed;
        }
        let target = self.target.take();
        let mut tests: Vec<(u32, TestResult)> = Vec::new();
        for (name, mut test) in binary.tests {
            let mut line = 0;
            if let Some((file, _)) = name.split_once(" - ") {
                (test.name, line) = without_line_number(&name);
                test.file = Some(file.into());
            } else if let Some((binary, file)) = &target {
                test.name = format!("{binary}::{name}");
                // A unit test may be in any file of its crate.
                test.file = (!file.starts_with("unittests ")).then(|| file.clone());
            } else {
                test.name = name;
            }
            tests.push((line, test));
        }
        tests.sort_by_key(|(line, _)| *line);
        let tests: Vec<TestResult> = tests.into_iter().map(|(_, test)| test).collect();
        let failures = count(&tests, TestStatus::Failed);
        self.may_have_stopped |= failures > 0;
        let ending = counts.map_or(Ending::CUT_SHORT, |counts| Ending {
            names_all_failures: number_before(counts, &["failed"]) == failures,
            passed: Some(number_before(counts, &["passed"])),
        });
        findings.add(tests, ending);
    }
}

impl Binary {
    fn test(&mut self, name: &str) -> &mut TestResult {
        let test = self.tests.entry(name.into());
        test.or_insert_with(|| TestResult::new("", TestStatus::Passed))
    }

    fn read(&mut self, line: &str) {
        if line == "failures:" || line == "successes:" {
            self.is_past_progress = true;
            self.listed = (line == "failures:").then(Vec::new);
            self.shown = None;
        } else if !self.is_past_progress {
            self.read_progress(line);
        } else if let (Some(name), Some(listed)) = (line.strip_prefix("    "), &mut self.listed) {
            listed.push(name.into());
        } else if !line.is_empty() {
            self.listed = None;
            self.read_output(line);
        }
    }

    fn read_progress(&mut self, line: &str) {
        let verbose = line.strip_prefix("test ");
        let split = verbose.and_then(|rest| rest.split_once(" ... "));
        let Some((name, result)) = split.or_else(|| line.split_once(" --- ")) else {
            return;
        };
        let status = match result {
            "ok" => TestStatus::Passed,
            "FAILED" => TestStatus::Failed,
            _ if result.starts_with("ignored") => TestStatus::Skipped,
            _ => return,
        };
        let kinds = [" - should panic", " - compile fail", " - compile"];
        let bare = kinds.iter().find_map(|kind| name.strip_suffix(kind));
        self.test(bare.unwrap_or(name)).status = status;
    }

    fn read_output(&mut self, line: &str) {
        let heading = line.strip_prefix("---- ");
        if let Some(name) = heading.and_then(|rest| rest.strip_suffix(" stdout ----")) {
            self.shown = Some(name.into());
        } else if ends_panic(line) {
            self.shown = None;
        } else if let Some(test) = self
            .shown
            .as_ref()
            .and_then(|name| self.tests.get_mut(name))
            && test.status.is_failure()
        {
            add_panic_line(&mut test.message, line);
        }
    }
}

/// A panic replaces what the test has printed before it. Its thread's number is left out.
pub fn add_panic_line(message: &mut String, line: &str) {
    match line.find("panicked at ") {
        Some(start) if line.starts_with("thread '") => {
            message.clear();
            add_line(message, &line[start..]);
        }
        _ => add_line(message, line),
    }
}

pub fn ends_panic(line: &str) -> bool {
    line == "stack backtrace:" || line.starts_with("note: run with `RUST_BACKTRACE")
}

/// Reads `tests/a.rs (target/debug/deps/a-0123456789abcdef)`.
fn target(text: &str) -> Option<(String, String)> {
    let (source, path) = text.strip_suffix(')')?.split_once(".rs (")?;
    let (name, _hash) = path.rsplit('/').next()?.rsplit_once('-')?;
    Some((name.into(), format!("{source}.rs")))
}

/// The name of a documentation test ends in its line, which any edit above it changes.
fn without_line_number(name: &str) -> (String, u32) {
    let split = name.strip_suffix(')');
    match split.and_then(|name| name.rsplit_once(" (line ")) {
        Some((name, line)) => (
            name.trim_end_matches(" -").into(),
            line.parse().unwrap_or(0),
        ),
        None => (name.into(), 0),
    }
}
