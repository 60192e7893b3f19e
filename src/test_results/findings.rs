//! What the runners of one check have told so far.

use super::results::{TestResult, TestResults, TestStatus};
use std::collections::{HashMap, HashSet};
use std::path::{Component, Path};

/// The most tests that are kept of one check.
pub const MAX_TESTS: usize = 500_000;

#[derive(Default)]
pub struct Findings {
    pub tests: Vec<TestResult>,
    may_lack_failures: bool,
    may_lack_passes: bool,
    passed: usize,
    has_uncounted_passes: bool,
}

/// How a runner has ended.
#[derive(Clone, Copy, Default)]
pub struct Ending {
    /// Whether it ran to its end, and every failure that it counted has a name.
    pub names_all_failures: bool,
    /// Its own count of passed tests.
    pub passed: Option<usize>,
}

impl Ending {
    /// It crashed, or was ended, before it could sum up.
    pub const CUT_SHORT: Self = Self {
        names_all_failures: false,
        passed: None,
    };
}

pub fn count(tests: &[TestResult], status: TestStatus) -> usize {
    tests.iter().filter(|test| test.status == status).count()
}

impl Findings {
    /// Adds one run of one runner.
    pub fn add(&mut self, mut tests: Vec<TestResult>, ending: Ending) {
        self.may_lack_failures |= !ending.names_all_failures;
        self.may_lack_passes |= ending.passed != Some(count(&tests, TestStatus::Passed));
        self.passed = self.passed.saturating_add(ending.passed.unwrap_or(0));
        self.has_uncounted_passes |= ending.passed.is_none();
        if self.tests.len() + tests.len() > MAX_TESTS {
            self.doubt_failures();
        } else if self.tests.is_empty() {
            self.tests = tests;
        } else {
            self.tests.append(&mut tests);
        }
    }

    /// Notes that a test may have failed, or not have run, with no word of it here.
    pub fn doubt_failures(&mut self) {
        self.may_lack_failures = true;
    }

    pub fn doubt_passes(&mut self) {
        self.may_lack_passes = true;
        self.has_uncounted_passes = true;
    }

    pub fn has_failures(&self) -> bool {
        self.tests.iter().any(|test| test.status.is_failure())
    }

    /// Joins what the reports say with what was printed. A runner may do both and spell a name in
    /// two ways, so a printed test is only added if no reported one ends in the same word.
    pub fn with_printed(mut self, printed: Self) -> Self {
        self.may_lack_failures |= printed.may_lack_failures;
        if self.tests.is_empty() {
            return Self {
                may_lack_failures: self.may_lack_failures,
                may_lack_passes: self.may_lack_passes || printed.may_lack_passes,
                ..printed
            };
        }
        let mut reported: HashMap<(&str, bool), usize> = HashMap::new();
        for test in &self.tests {
            let key = (last_word(&test.name), test.status.is_failure());
            *reported.entry(key).or_default() += 1;
        }
        let mut others = Vec::new();
        for test in &printed.tests {
            match reported.get_mut(&(last_word(&test.name), test.status.is_failure())) {
                Some(left @ 1..) => *left -= 1,
                _ => others.push(test.clone()),
            }
        }
        if !others.is_empty() || printed.passed > self.passed {
            self.doubt_passes();
        }
        self.tests.append(&mut others);
        self
    }

    pub fn into_results(mut self, root: &Path) -> Option<TestResults> {
        if self.tests.is_empty() && self.passed == 0 {
            return None;
        }
        make_relative(&mut self.tests, root);
        number_namesakes(&mut self.tests);
        Some(TestResults {
            tests: self.tests,
            names_all_failures: !self.may_lack_failures,
            names_all_passes: !self.may_lack_failures && !self.may_lack_passes,
            passed: (!self.has_uncounted_passes).then_some(self.passed),
        })
    }
}

fn last_word(name: &str) -> &str {
    name.rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .find(|word| !word.is_empty())
        .unwrap_or(name)
}

/// Takes the tree's own path out of everything, and forgets a file that is not in the tree.
fn make_relative(tests: &mut [TestResult], root: &Path) {
    let spellings = [root.canonicalize().ok(), Some(root.to_owned())];
    let prefixes: Vec<String> = spellings
        .iter()
        .flatten()
        .map(|root| format!("{}/", root.display()))
        .collect();
    let mut is_in_tree: HashMap<String, bool> = HashMap::new();
    for test in tests {
        let texts = [&mut test.name, &mut test.message];
        for text in texts.into_iter().chain(&mut test.file) {
            for prefix in &prefixes {
                if text.contains(prefix) {
                    *text = text.replace(prefix, "");
                }
            }
        }
        test.file.take_if(|file| {
            !*is_in_tree.entry(file.clone()).or_insert_with(|| {
                let mut parts = Path::new(file).components();
                parts.all(|part| matches!(part, Component::Normal(_))) && root.join(file).is_file()
            })
        });
    }
}

/// Gives the second test of a name the suffix ` #2`, and so on.
fn number_namesakes(tests: &mut [TestResult]) {
    let names: HashSet<&str> = tests.iter().map(|test| test.name.as_str()).collect();
    if names.len() == tests.len() {
        return;
    }
    let mut last_numbers: HashMap<&str, usize> = HashMap::new();
    let mut renamed = Vec::new();
    for (index, test) in tests.iter().enumerate() {
        let number = last_numbers.entry(&test.name).or_default();
        *number += 1;
        while *number > 1 {
            let name = format!("{} #{number}", test.name);
            if !names.contains(name.as_str()) {
                renamed.push((index, name));
                break;
            }
            *number += 1;
        }
    }
    for (index, name) in renamed {
        tests[index].name = name;
    }
}
