//! Words the verdict on one check, and says how far the run's changes are to blame for a failure.

use super::memory::CheckResult;
use super::runner::CheckRun;
use crate::attempt::Attempt;
use crate::model::{DecidedBy, FailureKind, Ruling, TestFailures, Verdict};
use crate::template::check_label;
use crate::test_results::{TestResult, TestResults, TestStatus};
use crate::text::{count, excerpt, some_of};
use anyhow::Result;
use indexmap::IndexSet;
use std::collections::HashSet;
use std::fmt::Write;

/// The feedback quotes the messages of at most this many tests.
const MOST_QUOTED: usize = 10;
/// A verdict names at most this many tests of each kind.
const MOST_NAMED: usize = 50;

/// A check's last run, with the failed one before it if it has only passed when it was run again.
pub struct Tried {
    pub run: CheckRun,
    pub first: Option<CheckRun>,
}

/// How a failed check compares with the same check on the base.
pub enum Comparison<'a> {
    /// The base could not be checked.
    Unknown,
    PassedBefore,
    /// It failed before too, but these tests did not.
    NewFailures(Vec<&'a TestResult>),
    SameFailures,
    /// It failed before too, and the names of the failed tests are missing or incomplete.
    MaybeSameFailures,
}

impl<'a> Comparison<'a> {
    pub fn of(run: &'a CheckRun, base: Option<&CheckResult>) -> Self {
        let Some(base) = base else {
            return Self::Unknown;
        };
        if base.has_passed {
            return Self::PassedBefore;
        }
        let (Some(now), Some(before)) = (&run.tests, &base.tests) else {
            return Self::MaybeSameFailures;
        };
        let names = |is_wanted: fn(&TestResult) -> bool| -> HashSet<&str> {
            let tests = before.tests.iter().filter(|test| is_wanted(test));
            tests.map(|test| test.name.as_str()).collect()
        };
        let failed_before = names(|test| test.status.is_failure());
        let passed_before = names(|test| test.status == TestStatus::Passed);
        // If the base's tests stopped early, one that it does not name may never have run there.
        let is_new = |test: &&TestResult| {
            let name = test.name.as_str();
            !failed_before.contains(name)
                && (before.names_all_failures || passed_before.contains(name))
        };
        let new: Vec<&TestResult> = failures(now).filter(is_new).collect();
        let are_known =
            |tests: &TestResults| tests.names_all_failures && failures(tests).count() > 0;
        if !new.is_empty() {
            Self::NewFailures(new)
        } else if are_known(now) && are_known(before) {
            Self::SameFailures
        } else {
            Self::MaybeSameFailures
        }
    }

    /// Whether nothing shows that the run has made things worse.
    pub fn is_preexisting(&self) -> bool {
        matches!(self, Self::SameFailures | Self::MaybeSameFailures)
    }
}

fn failures(results: &TestResults) -> impl Iterator<Item = &TestResult> {
    results.tests.iter().filter(|test| test.status.is_failure())
}

fn names_of(tests: &[&TestResult]) -> String {
    some_of(tests.iter().map(|test| excerpt(&test.name, 200)))
}

impl Tried {
    /// Gives the verdict. `number` is the one in the names of the check's logs.
    pub fn verdict(
        &self,
        attempt: &Attempt,
        check: &str,
        number: usize,
        base: Option<&CheckResult>,
    ) -> Result<Verdict> {
        let run = &self.run;
        let evidence = format!("it {}", run.exit);
        let mut verdict = Verdict {
            log: run.log.clone(),
            failures: self.failures(base),
            ..Verdict::new(
                check_label(check),
                DecidedBy::Command,
                Ruling::Passed,
                evidence,
            )
        };
        if run.has_passed() {
            if let Some(first) = &self.first {
                verdict.flaky = !first.had_company;
                verdict.evidence = after_rerun(first);
            }
            return Ok(verdict);
        }

        let mut failed: Vec<&TestResult> = run.tests.iter().flat_map(failures).collect();
        let comparison = Comparison::of(run, base);
        verdict.result = Ruling::Failed;
        verdict.preexisting = comparison.is_preexisting();
        if let Comparison::NewFailures(new) = comparison {
            let old = count(failed.len() - new.len(), "test");
            write!(verdict.evidence, ". New failures: {}", names_of(&new))?;
            write!(
                verdict.evidence,
                ". Besides, {old} failed before the run too"
            )?;
            failed = new;
        } else {
            verdict.evidence += match comparison {
                Comparison::PassedBefore => ", though it passes without the run's changes",
                Comparison::SameFailures => {
                    ", and it fails without the run's changes too, in the same tests"
                }
                Comparison::MaybeSameFailures => {
                    ", and it fails without the run's changes too; \
                     flow cannot tell whether the failures are the same"
                }
                _ => "",
            };
            if !failed.is_empty() {
                write!(verdict.evidence, ". Failed: {}", names_of(&failed))?;
            }
        }
        verdict.failed_tests = save_messages(attempt, number, &failed)?;
        Ok(verdict)
    }

    /// Sorts the tests that have failed in either run by their kind.
    fn failures(&self, base: Option<&CheckResult>) -> Vec<TestFailures> {
        fn failed(tests: Option<&TestResults>) -> IndexSet<&str> {
            let tests = tests.into_iter().flat_map(failures);
            tests.map(|test| test.name.as_str()).collect()
        }
        let mut now = failed(self.run.tests.as_ref());
        now.retain(|_| !self.run.has_passed());
        let first = self.first.as_ref().filter(|first| !first.had_company);
        let flaky = &failed(first.and_then(|first| first.tests.as_ref())) - &now;
        let new: IndexSet<&str> = match Comparison::of(&self.run, base) {
            Comparison::PassedBefore => now.clone(),
            Comparison::NewFailures(new) => new.iter().map(|test| test.name.as_str()).collect(),
            _ => IndexSet::new(),
        };
        let old = &(&now - &new) & &failed(base.and_then(|base| base.tests.as_ref()));
        let unknown = &(&now - &new) - &old;
        let kinds = [
            (FailureKind::New, new),
            (FailureKind::Unknown, unknown),
            (FailureKind::Old, old),
            (FailureKind::Flaky, flaky),
        ];
        let describe = |(kind, names): (FailureKind, IndexSet<&str>)| TestFailures {
            kind,
            count: names.len(),
            names: Vec::from_iter(
                names
                    .iter()
                    .take(MOST_NAMED)
                    .map(|it| excerpt(it, TestFailures::LONGEST_NAME)),
            ),
        };
        let kinds = kinds.into_iter().filter(|(_, names)| !names.is_empty());
        kinds.map(describe).collect()
    }
}

/// The evidence for a check that has failed in its `first` run, and then passed twice.
fn after_rerun(first: &CheckRun) -> String {
    if first.had_company {
        return "it failed beside another check, and then passed twice alone".into();
    }
    let failed: Vec<&TestResult> = first.tests.iter().flat_map(failures).collect();
    let names = match failed.is_empty() {
        true => String::new(),
        false => format!(" in {}", names_of(&failed)),
    };
    format!("it is flaky: it failed once{names}, and then passed twice")
}

/// Writes the failed tests and their messages to a file, for the feedback. Gives the file's name.
fn save_messages(
    attempt: &Attempt,
    number: usize,
    failed: &[&TestResult],
) -> Result<Option<String>> {
    let mut file = attempt.fresh_log(&format!("check-{number}.failed.txt"));
    for test in failed.iter().take(MOST_QUOTED) {
        let message = textwrap::indent(test.message.trim(), "  ");
        file.write(format!("{}\n{message}\n", test.name).as_bytes())?;
    }
    if failed.len() > MOST_QUOTED {
        file.write(format!("and {} more\n", failed.len() - MOST_QUOTED).as_bytes())?;
    }
    Ok(file.name_if_used())
}
