//! A case, and how its tests are told from code and prose by their paths.

use regex::Regex;
use serde::Serialize;
use std::sync::LazyLock;

/// A task with a hidden answer.
#[derive(Clone, Debug, Serialize)]
pub struct Case {
    pub id: String,
    pub task: String,
    /// The full id of the commit that a trial starts from.
    pub base: String,
    /// The full id of a commit in which the task is done.
    pub reference: String,
    pub tests: Vec<String>,
    /// The commands that decide whether the case is resolved. `None` stands for the project's
    /// checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Vec<String>>,
}

static TEST: LazyLock<Regex> = LazyLock::new(|| {
    let folder = r"(^|/)(tests?|specs?|testdata|e2e|__(tests|snapshots|mocks|fixtures)__)/";
    let file = r"(^|/)(test_[^/]*|tests?\.[^/]*|conftest\.py)$";
    let ending = r"([._-](tests?|spec)|[a-z0-9]Tests?)\.[A-Za-z]+$";
    Regex::new(&[folder, file, ending].join("|")).expect("it is a fixed pattern")
});

static PROSE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(docs?|\.github)/|\.(md|rst|adoc)$|^(CHANGE|LICEN[CS]E|AUTHORS|NEWS)[^/]*$")
        .expect("it is a fixed pattern")
});

pub fn is_test(path: &str) -> bool {
    TEST.is_match(path)
}

pub fn is_code(path: &str) -> bool {
    !is_test(path) && !PROSE.is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_code_and_prose_are_told_apart() {
        let tests = "tests/a.rs src/a/tests.rs pkg/test_a.py conftest.py a_test.go src/a.test.ts \
                     src/__tests__/a.js spec/a_spec.rb src/CartTest.java test.sh tests/data/a.md";
        for path in tests.split(' ') {
            assert!(is_test(path) && !is_code(path), "{path}");
        }
        for path in "src/lib.rs src/contest.rs latest/a.py click/testing.py Cargo.toml".split(' ') {
            assert!(is_code(path), "{path}");
        }
        for path in ["README.md", "docs/conf.py", "CHANGES", ".github/ci.yml"] {
            assert!(!is_code(path) && !is_test(path), "{path}");
        }
    }
}
