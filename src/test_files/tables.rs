//! Splits a manifest in JSON or TOML, of which only some keys belong to the tests.

use super::commands::{Commands, is_linter};
use super::part::Part::{self, LinterSettings, RunnerSettings, TestDependencies};
use super::part::Pieces;
use serde_json::{Value as Json, json};

/// Each row has a manifest's name, a part, and its keys with `/` between their levels.
const KEYS: [(&str, Part, &str); 11] = [
    ("package.json", RunnerSettings, "jest mocha ava tap c8 nyc"),
    (
        "package.json",
        LinterSettings,
        "eslintConfig eslintIgnore prettier xo standard",
    ),
    ("package.json", TestDependencies, "devDependencies"),
    (
        "composer.json",
        TestDependencies,
        "require-dev autoload-dev",
    ),
    (
        "tsconfig.json",
        LinterSettings,
        "exclude compilerOptions/strict compilerOptions/strictNullChecks compilerOptions/noCheck \
         compilerOptions/noImplicitAny compilerOptions/noUnusedLocals compilerOptions/checkJs",
    ),
    (
        "pyproject.toml",
        RunnerSettings,
        "tool/pytest tool/coverage tool/tox tool/hatch/envs tool/pdm/scripts tool/poe",
    ),
    (
        "pyproject.toml",
        LinterSettings,
        "tool/ruff tool/mypy tool/pyright tool/black tool/isort tool/flake8 tool/pylint tool/ty",
    ),
    (
        "pyproject.toml",
        TestDependencies,
        "dependency-groups tool/poetry/group tool/poetry/dev-dependencies tool/uv/dev-dependencies \
         project/optional-dependencies/dev project/optional-dependencies/test \
         project/optional-dependencies/tests",
    ),
    (
        "Cargo.toml",
        RunnerSettings,
        "test package/autotests lib/test lib/doctest lib/harness profile/test",
    ),
    ("Cargo.toml", LinterSettings, "lints workspace/lints"),
    ("Cargo.toml", TestDependencies, "dev-dependencies"),
];

type Key = Vec<String>;

/// One version of a manifest.
pub struct Table {
    value: Json,
    is_toml: bool,
    /// The keys that are no code, whether this version has them or not.
    keys: Vec<(Part, Key)>,
}

impl Table {
    pub fn is_manifest(name: &str) -> bool {
        KEYS.iter().any(|(manifest, ..)| *manifest == name)
    }

    /// Gives `None` if the text cannot be read. An empty text is an empty table.
    pub fn read(name: &str, text: &str, commands: &Commands) -> Option<Self> {
        let is_toml = name.ends_with(".toml");
        let text = text.trim_start_matches('\u{feff}');
        let value: Json = match text {
            "" => json!({}),
            _ if is_toml => toml::from_str(text).ok()?,
            _ => json5::from_str(text).ok()?,
        };
        let rows = KEYS.iter().filter(|(manifest, ..)| *manifest == name);
        let mut keys: Vec<(Part, Key)> = Vec::new();
        for (_, part, written) in rows {
            let levels = |key: &str| key.split('/').map(String::from).collect();
            keys.extend(written.split_whitespace().map(|key| (*part, levels(key))));
        }
        let scripts = value["scripts"].as_object().into_iter().flatten();
        for (script, _) in scripts.filter(|(script, _)| commands.runs_package_script(script)) {
            let part = if is_linter(script) {
                LinterSettings
            } else {
                RunnerSettings
            };
            keys.push((part, vec!["scripts".into(), script.clone()]));
        }
        keys.sort_by(|one, other| one.1.cmp(&other.1));
        value.is_object().then_some(Self {
            value,
            is_toml,
            keys,
        })
    }

    pub fn pieces(&self) -> Pieces {
        let mut code = self.value.clone();
        let mut others = Vec::new();
        for (part, key) in &self.keys {
            others.extend(take(&mut code, key).map(|value| (*part, format!("{key:?}{value}"))));
        }
        Pieces {
            code: code.to_string(),
            others,
        }
    }

    /// Gives this version's text with the tests' keys of `donor` in place of its own.
    pub fn with_tests_of(&self, donor: &Self) -> Option<String> {
        let mut value = self.value.clone();
        let keys = self.keys.iter().chain(&donor.keys);
        for (_, key) in keys.filter(|(part, _)| Part::OF_TESTS.contains(part)) {
            match key
                .iter()
                .try_fold(&donor.value, |table, name| table.get(name))
            {
                Some(given) => *entry(&mut value, key)? = given.clone(),
                None => _ = take(&mut value, key),
            }
        }
        match self.is_toml {
            true => toml::to_string(&value).ok(),
            false => Some(serde_json::to_string_pretty(&value).ok()? + "\n"),
        }
    }
}

/// Removes a key, and the tables that this leaves empty.
fn take(table: &mut Json, key: &[String]) -> Option<Json> {
    let (name, rest) = key.split_first()?;
    let table = table.as_object_mut()?;
    if rest.is_empty() {
        return table.shift_remove(name);
    }
    let taken = take(table.get_mut(name)?, rest);
    if table[name] == json!({}) {
        table.shift_remove(name);
    }
    taken
}

fn entry<'a>(table: &'a mut Json, key: &[String]) -> Option<&'a mut Json> {
    key.iter().try_fold(table, |table, name| {
        Some(table.as_object_mut()?.entry(name).or_insert(json!({})))
    })
}
