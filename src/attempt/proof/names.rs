//! Relates the names that runners print to the tests that are written in files.

use crate::attempt::checks::CheckResult;
use crate::test_files::{NewTest, OldTest};
use crate::test_results::{TestResult, TestStatus};
use std::collections::{HashMap, HashSet};

pub fn tests_of(result: &CheckResult) -> impl Iterator<Item = &TestResult> {
    result.tests.iter().flat_map(|results| &results.tests)
}

pub fn with_status(result: &CheckResult, status: TestStatus) -> impl Iterator<Item = &TestResult> {
    tests_of(result).filter(move |test| test.status == status)
}

pub fn names_with(result: &CheckResult, status: TestStatus) -> HashSet<&str> {
    with_status(result, status)
        .map(|test| test.name.as_str())
        .collect()
}

pub fn names_all_passes(result: &CheckResult) -> bool {
    result.tests.as_ref().is_some_and(|it| it.names_all_passes)
}

/// How many more tests pass `now` than `before`, by the runner's own counts.
pub fn gain(before: &CheckResult, now: &CheckResult) -> Option<isize> {
    let count = |result: &CheckResult| isize::try_from(result.tests.as_ref()?.passed?).ok();
    Some(count(now)? - count(before)?)
}

/// A name without the case of a test that has several: `test_total[2]`, `test_total (i=2)`,
/// `shop.TestTotal/empty`, `total()[2]` or `total #2`.
pub fn without_case(name: &str) -> &str {
    let is_number = |text: &str| text.chars().all(|c| c.is_ascii_digit());
    let name = match name.rsplit_once(" #") {
        Some((name, number)) if is_number(number) => name,
        _ => name,
    };
    let first_word = name.split(' ').next().unwrap_or(name);
    let of_go = [".Test", ".Fuzz"].iter().find_map(|start| {
        let function = first_word.find(start)?;
        Some(function + first_word[function..].find('/')?)
    });
    let rest = &name[first_word.len()..];
    let of_subtest = (rest.starts_with(" (") || rest.starts_with(" [")).then_some(first_word.len());
    // A title in words may hold brackets too, and so may a path, as in `app/[id]/a.test.ts › loads`.
    let is_function =
        first_word.contains(['.', ':']) && !name.contains(" › ") && !name.contains(" > ");
    let has_case = is_function && name.ends_with([']', ')']);
    let of_case = first_word
        .find(['[', '('])
        .or(of_subtest)
        .filter(|_| has_case);
    &name[..of_go.into_iter().chain(of_case).min().unwrap_or(name.len())]
}

/// A runner names a subtest only when it fails. It then goes by its test's name, as in `passing`.
pub fn lasting_name<'a>(test: &'a TestResult, passing: &HashSet<&str>) -> &'a str {
    let function = without_case(&test.name);
    match passing.contains(function) && !passing.contains(test.name.as_str()) {
        true => function,
        false => &test.name,
    }
}

/// What is left of a name without its case, file, class and suite. Moving a test does not change it.
pub fn own_part(name: &str) -> &str {
    let name = without_case(name);
    let marks: &[&str] = match name.contains(' ') {
        true => &[" > ", " › ", " - ", "::"],
        false => &["::", "."],
    };
    let ends = marks
        .iter()
        .filter_map(|mark| Some(name.rfind(mark)? + mark.len()));
    &name[ends.max().unwrap_or(0)..]
}

pub trait Written {
    fn file(&self) -> &str;
    fn title(&self) -> &str;

    /// The name that a test goes by if no runner has given it one.
    fn name(&self) -> String {
        format!("{}::{}", self.file(), self.title())
    }
}

impl Written for OldTest {
    fn file(&self) -> &str {
        &self.file
    }

    fn title(&self) -> &str {
        &self.title
    }
}

impl Written for NewTest {
    fn file(&self) -> &str {
        &self.file
    }

    fn title(&self) -> &str {
        &self.title
    }
}

/// Written tests, by their titles.
pub struct Titles<'a, T>(HashMap<&'a str, Vec<&'a T>>);

impl<'a, T: Written> Titles<'a, T> {
    pub fn of(tests: impl IntoIterator<Item = &'a T>) -> Self {
        let mut titles: HashMap<_, Vec<_>> = HashMap::new();
        for test in tests {
            titles.entry(test.title()).or_default().push(test);
        }
        Self(titles)
    }

    /// The written tests that a result may be of. There are several if they share a title.
    pub fn find(&self, result: &TestResult) -> Vec<&'a T> {
        let name = result.name.as_str();
        // mocha joins the titles of suites with spaces, and a test of node's may have subtests.
        let endings = name.match_indices(' ').map(|(space, _)| &name[space + 1..]);
        let of_rust = without_case(name).rsplit("::").take(2);
        let titles = [name, own_part(name)].into_iter().chain(endings);
        let mut titles = titles.chain(name.rsplit(" > ")).chain(of_rust);
        let is_in_file = |test: &&T| result.file.as_ref().is_none_or(|file| file == test.file());
        let found = titles.find_map(|title| {
            let found: Vec<&T> = self
                .0
                .get(title)?
                .iter()
                .copied()
                .filter(is_in_file)
                .collect();
            (!found.is_empty()).then_some(found)
        });
        let found = found.unwrap_or_default();
        let is_named = |test: &&T| {
            let mut parts = test.file().rsplit(['/', '.']).skip(1);
            parts.next().is_some_and(|stem| name.contains(stem))
        };
        match found.iter().any(is_named) {
            true => found.into_iter().filter(is_named).collect(),
            false => found,
        }
    }
}
