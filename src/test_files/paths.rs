//! Tells tests, their settings, code and prose apart by their paths.

use super::part::Part;
use crate::model::Patterns;
use regex::Regex;
use std::sync::LazyLock;

/// Joins alternatives into one expression.
pub(super) fn any_of(alternatives: &[&str]) -> Regex {
    Regex::new(&alternatives.join("|")).expect("it is a fixed pattern")
}

static TEST: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(^|/)(tests?|e2e|fixtures|__(tests|snapshots|mocks|fixtures)__)/|^testing/",
        r"(^|/)test[_-]?(data|utils?|helpers?|support)/",
        r"(^|/)src/[a-z]*([a-z]Test|testFixtures)/",
        r"(^|/)(test_[^/]*|test-[^/]*\.[cm]?[jt]s|tests?\.[^/]*|conftest\.py)$",
        r"([._-]tests?|[a-z0-9]Tests?)\.[A-Za-z]+$",
        r"\.(snap|golden|test-d\.ts)$",
    ])
});

static SPEC: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"(^|/)specs?/", r"[._-]spec\.[A-Za-z]+$"]));

/// In these languages, `spec` is a word for code and not for tests.
static NO_SPECS: LazyLock<Regex> = LazyLock::new(|| any_of(&[r"\.(py|go|rs|java)$"]));

static PROSE: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^(docs?|\.github)/",
        r"\.(md|rst|adoc)$",
        r"^(CHANGE|LICEN[CS]E|AUTHORS|NEWS|README)[A-Z_-]*(\.txt)?$",
    ])
});

/// Prose in these folders is a test's data. Elsewhere it stays prose, whatever it is called.
static DATA_FOLDER: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"(^|/)(tests?|testdata|fixtures|__[a-z]+__)/"]));

/// Any other file of prose that has a test's name is a test, as `docs/test_examples.py` is.
static NO_PROGRAM: LazyLock<Regex> = LazyLock::new(|| any_of(&[r"\.(md|rst|adoc|ya?ml)$"]));

static RUNNER_SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|tox\.(ini|toml)|noxfile\.py|\.coveragerc)$",
        r"(^|/)(jest|vitest|ava|karma|playwright|cypress)\.(config|conf|setup|workspace)\.[^/]+$",
        r"(^|/)(\.(mocha|nyc|c8|tap|npm|yarn)rc[^/]*|mocha\.opts|\.rspec|phpunit\.xml[^/]*)$",
        r"(^|/)(\.config/nextest\.toml|\.cargo/config(\.toml)?|\.mvn/maven\.config)$",
    ])
});

static LINTER_SETTINGS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(^|/)\.?(ruff\.toml|mypy\.ini|flake8|pylintrc|pyrightconfig\.json|isort\.cfg)$",
        r"(^|/)(\.(eslint|prettier|oxlint|stylelint)(rc|ignore)[^/]*|biome\.jsonc?)$",
        r"(^|/)(eslint|prettier|stylelint)\.config\.[^/]+$",
        r"(^|/)\.?(clippy\.toml|rustfmt\.toml|golangci\.[a-z]+|staticcheck\.conf|shellcheckrc)$",
        r"(^|/)(checkstyle[^/]*\.xml|\.rubocop[^/]*\.yml|phpstan[^/]*\.neon[^/]*|psalm\.xml)$",
    ])
});

static TEST_REQUIREMENTS: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(^|/)requirements[/_-](dev|test)[a-z]*\.(txt|in)$",
        r"(^|/)(dev|test)[_-]requirements\.(txt|in)$",
    ])
});

pub fn is_test(path: &str) -> bool {
    let is_spec = || SPEC.is_match(path) && !NO_SPECS.is_match(path);
    (TEST.is_match(path) || is_spec()) && !is_main_source(path)
}

/// Maven and Gradle keep code here, whatever it is called. A test's sample project has such a folder too.
fn is_main_source(path: &str) -> bool {
    let around = path.split_once("src/main/");
    around.is_some_and(|(above, _)| !TEST.is_match(above))
}

pub fn is_code(path: &str) -> bool {
    !is_test(path) && !PROSE.is_match(path)
}

/// The conventions, together with the patterns of the project's `test_files`.
pub struct TestPaths<'a>(Patterns<'a>);

impl<'a> TestPaths<'a> {
    pub fn new(patterns: &'a [String]) -> Self {
        Self(Patterns::new(patterns))
    }

    /// Gives `None` for code and prose, and for a file that only its content can split.
    pub fn part(&self, path: &str) -> Option<Part> {
        if RUNNER_SETTINGS.is_match(path) {
            Some(Part::RunnerSettings)
        } else if LINTER_SETTINGS.is_match(path) {
            Some(Part::LinterSettings)
        } else if TEST_REQUIREMENTS.is_match(path) {
            Some(Part::TestDependencies)
        } else {
            (self.0.cover(path) || (is_test(path) && !self.is_prose(path))).then_some(Part::Tests)
        }
    }

    pub(super) fn is_prose(&self, path: &str) -> bool {
        let is_named_as_test =
            || is_test(path) && (DATA_FOLDER.is_match(path) || !NO_PROGRAM.is_match(path));
        PROSE.is_match(path) && !is_named_as_test()
    }
}
