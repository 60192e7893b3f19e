//! What the project's checks name: package scripts, recipes and the files that they run.

use super::paths::any_of;
use regex::Regex;
use serde_json::Value as Json;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

const LINTER_WORDS: [&str; 24] = [
    "biome",
    "black",
    "build",
    "checkstyle",
    "clippy",
    "compileall",
    "flake8",
    "fmt",
    "format",
    "gofmt",
    "isort",
    "mypy",
    "phpstan",
    "prettier",
    "psalm",
    "pyright",
    "rubocop",
    "ruff",
    "shellcheck",
    "staticcheck",
    "tsc",
    "type",
    "typecheck",
    "vet",
];
const RUNNER_WORDS: [&str; 16] = [
    "ava", "gradle", "gradlew", "jest", "mocha", "mvn", "mvnw", "nextest", "nox", "phpunit",
    "pytest", "rspec", "test", "tox", "unittest", "vitest",
];

const INTERPRETERS: [&str; 10] = [
    ".", "bash", "dash", "node", "perl", "php", "python", "ruby", "sh", "zsh",
];
/// With these options an interpreter runs something else, or only checks the file's syntax.
const OTHER_MODES: [&str; 6] = ["-c", "-m", "-n", "-l", "--check", "--test"];
/// The command that follows these words is the one that counts.
const WRAPPERS: [&str; 7] = ["env", "exec", "time", "uv", "poetry", "pdm", "run"];

/// A recipe that a check names may well depend on recipes of such names.
static CHECKING_NAME: LazyLock<Regex> =
    LazyLock::new(|| any_of(&[r"^(test|lint|check|type-?check)|[:_-]tests?$"]));

/// Whether a check is known to run no tests. Any other may run some.
pub fn is_linter(check: &str) -> bool {
    // A linter may well be given a folder called `test`, so the first telling argument decides.
    let lints = |command: &str| {
        let verdict = command.split_whitespace().find_map(|argument| {
            let is_runner = has_word(argument, |word| RUNNER_WORDS.contains(&word));
            let is_linter = has_word(argument, |it| {
                it.ends_with("lint") || LINTER_WORDS.contains(&it)
            });
            (is_runner || is_linter).then_some(!is_runner)
        });
        let is_make = command.starts_with("make ") || command.starts_with("just ");
        let has_more_recipes = is_make && command.split_whitespace().count() > 2;
        command.starts_with("cargo check") || (verdict == Some(true) && !has_more_recipes)
    };
    let runs_program = |command: &&str| !command.starts_with("cd ");
    let is_own_build = |command: &str| command.starts_with("build/") || command.contains("/build/");
    let mut commands = simple_commands(check).filter(runs_program);
    commands.all(|command| lints(command) && !is_own_build(command))
}

/// Whether a check may make files that the tests after it need.
pub fn may_build(check: &str) -> bool {
    has_word(check, |word| ["build", "tsc"].contains(&word)) && !check.contains("--noEmit")
}

fn has_word(text: &str, is_wanted: impl Fn(&str) -> bool) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .any(is_wanted)
}

fn simple_commands(line: &str) -> impl Iterator<Item = &str> {
    let commands = line.split(['&', '|', ';', '\n', '(', ')']).map(str::trim);
    // What is left of `2>&1` is no command.
    commands.filter(|command| !command.chars().all(|c| c.is_ascii_digit()))
}

#[derive(Default)]
pub struct Commands {
    /// Every word of the checks, and of the scripts that those run.
    words: BTreeSet<String>,
    /// The files that are run, from the repo's root, each with whether only linters run it.
    scripts: BTreeMap<String, bool>,
}

impl Commands {
    /// `versions` gives the texts of a file, before and after the change.
    pub fn new(checks: &[String], versions: impl Fn(&str) -> Vec<String>) -> Self {
        let packages = versions("package.json");
        let packages: Vec<Json> = packages
            .iter()
            .flat_map(|text| json5::from_str(text))
            .collect();
        let mut commands = Self::default();
        let mut lines = checks.to_vec();
        while let Some(line) = lines.pop() {
            commands.note_scripts(&line);
            let is_break = |c: char| c.is_whitespace() || "\"';&|()".contains(c);
            for word in line.split(is_break) {
                if commands.words.insert(word.into()) {
                    let scripts = packages.iter().map(|package| &package["scripts"][word]);
                    lines.extend(scripts.filter_map(Json::as_str).map(String::from));
                }
            }
        }
        commands
    }

    fn note_scripts(&mut self, line: &str) {
        let mut folder = String::new();
        for command in simple_commands(line) {
            let words = command
                .split_whitespace()
                .map(|word| word.trim_matches(['"', '\'']));
            let mut words = words.skip_while(|word| word.contains('=') || WRAPPERS.contains(word));
            let Some(program) = words.next() else {
                continue;
            };
            let name = program.rsplit('/').next().unwrap_or(program);
            let name = if name.starts_with("python") {
                "python"
            } else {
                name
            };
            let script = if program == "cd" {
                folder = format!("{}/", words.next().unwrap_or(".").trim_end_matches('/'));
                None
            } else if INTERPRETERS.contains(&name) {
                let mut words = words.take_while(|word| !OTHER_MODES.contains(word));
                words.find(|word| !word.starts_with('-'))
            } else {
                Some(program).filter(|program| program.contains('/'))
            };
            if let Some(script) = script {
                let path = format!("{folder}{script}");
                let parts: Vec<&str> = path.split('/').filter(|part| *part != ".").collect();
                *self.scripts.entry(parts.join("/")).or_insert(true) &= is_linter(command);
            }
        }
    }

    /// If a check runs this file, it gives whether only linters do.
    pub(super) fn runs_script(&self, path: &str) -> Option<bool> {
        self.scripts.get(path).copied()
    }

    /// Whether a check runs the package script of this name. flow does not follow a check into other
    /// packages or into a recipe, so the usual names always count.
    pub(super) fn runs_package_script(&self, name: &str) -> bool {
        let is_run = |name: &str| {
            let mut patterns = self.words.iter().filter_map(|word| word.strip_suffix('*'));
            ["test", "lint", "typecheck"].contains(&name)
                || self.words.contains(name)
                || patterns.any(|start| start.ends_with(':') && name.starts_with(start))
        };
        let hooked = name.strip_prefix("pre").or(name.strip_prefix("post"));
        is_run(name) || hooked.is_some_and(is_run)
    }

    /// Whether the recipe of this name belongs to the tests.
    pub(super) fn runs_recipe(&self, name: &str) -> bool {
        let has_recipes = self.words.contains("make") || self.words.contains("just");
        has_recipes && (CHECKING_NAME.is_match(name) || self.words.contains(name))
    }
}
