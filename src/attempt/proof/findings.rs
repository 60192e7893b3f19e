//! What the trials have shown, and the sentences that say no more than that.

use super::exceptions::Exception;
use super::new_tests::{Evidence, Failing};
use crate::text::{count, excerpt, some_of};

const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct Findings {
    pub has_no_tests: bool,
    pub exceptions: Vec<Exception>,
    /// How many tests pass on the base. It is `None` if a runner does not say.
    pub earlier_count: Option<usize>,
    pub has_untried_tests: bool,
    /// The files whose documentation has tests that only ran as they are written now.
    pub rewritten_examples: Vec<String>,
    /// The log of the earlier tests' failure on the new code.
    pub log: Option<String>,
    pub evidence: Option<Evidence>,
    /// The tests that are new or changed.
    pub new_tests: Vec<String>,
    /// Whether a test has both failed and passed on the same files.
    pub has_flaky_test: bool,
}

impl Findings {
    pub fn of_earlier_tests(&self) -> String {
        let lost = self.exceptions.iter().filter(|it| it.is_test()).count();
        let other = if self.exceptions.is_empty() {
            ""
        } else {
            "other "
        };
        if self.has_untried_tests {
            return "The earlier tests could not all be run as they were written.".into();
        }
        if !self.rewritten_examples.is_empty() {
            return format!(
                "Examples in {} have changed, and were not tried as they were written. \
                 The other earlier tests still pass.",
                some_of(self.rewritten_examples.iter().map(|file| quoted(file)))
            );
        }
        // An exception that is a whole file or check stands for an unknown number of tests.
        let known = self.earlier_count.filter(|_| lost == self.exceptions.len());
        match known.map(|count| count.saturating_sub(lost)) {
            Some(0) => "No earlier test is left to try.".into(),
            Some(1) => format!("The {other}earlier test still passes as it was written."),
            Some(count) => {
                format!("The {other}{count} earlier tests still pass as they were written.")
            }
            None if self.earlier_count.is_some() => {
                "The other earlier tests still pass as they were written.".into()
            }
            None => format!(
                "The {other}earlier tests still pass as they were written, going by exit statuses and files."
            ),
        }
    }

    /// Says why nothing proves the change.
    pub fn of_missing_evidence(&self) -> &'static str {
        match self.has_flaky_test {
            true => "a test is flaky, and no other fails without the change",
            false => "no test fails without the change",
        }
    }
}

impl Evidence {
    pub fn words(&self, checks: &[String]) -> String {
        let tests = names(&self.tests);
        let (fail, pass) = match self.tests.len() {
            1 => ("fails", "passes"),
            _ => ("fail", "pass"),
        };
        match self.how {
            Failing::ByName => format!("{tests} {fail} without the change and {pass} with it."),
            Failing::OutOfTime => {
                format!("{tests} {pass} with the change, and without it the tests run out of time.")
            }
            Failing::Broken => format!(
                "{tests} {pass} with the change, and cannot be imported or compiled without it, \
                 which shows less than a failed assertion."
            ),
            Failing::ByExitStatus => {
                let check = quoted(&checks[self.position]);
                let given = match self.tests.is_empty() {
                    true => String::new(),
                    false => format!("with {tests} as changed, "),
                };
                format!(
                    "{given}{check} fails without the change and passes with it. \
                     It names no failed test, so flow goes by its exit status."
                )
            }
        }
    }
}

pub fn quoted(name: &str) -> String {
    format!("`{}`", excerpt(&name.replace('`', ""), 300))
}

pub fn names(tests: &[String]) -> String {
    some_names(tests, MOST_NAMED)
}

pub fn some_names(tests: &[String], most: usize) -> String {
    let mut shown: Vec<String> = tests.iter().take(most).map(|it| quoted(it)).collect();
    if tests.len() > most {
        shown.push(count(tests.len() - most, "more test"));
    }
    match shown.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => shown.concat(),
    }
}
