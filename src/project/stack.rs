//! Tells a project's stack and checks from the files at its root.

use crate::document::read_text;
use serde_json::Value as Json;
use std::path::Path;

#[derive(Debug, Default)]
pub struct Found {
    pub stack: Vec<String>,
    pub checks: Vec<String>,
}

struct Root<'a>(&'a Path);

/// Gives the checks, if the project uses the stack.
type Probe = fn(&Root) -> Option<Vec<String>>;

const LANGUAGES: [(&str, Probe); 7] = [
    ("cargo", cargo),
    ("npm", npm),
    ("python", python),
    ("go", go),
    ("composer", composer),
    ("maven", maven),
    ("gradle", gradle),
];
const TASK_RUNNERS: [(&str, Probe); 2] = [("just", just), ("make", make)];

pub fn discover(root: &Path) -> Found {
    let mut found = Found::default();
    for (probes, is_fallback) in [(&LANGUAGES[..], false), (&TASK_RUNNERS[..], true)] {
        for (name, checks) in probes.iter().filter_map(|(name, probe)| Some((name, probe(&Root(root))?))) {
            found.stack.push((*name).into());
            // A task runner's `test` mostly calls the language's own, which would run twice.
            if !is_fallback || found.checks.is_empty() {
                found.checks.extend(checks);
            }
        }
    }
    found
}

/// The folders in which a stack installs its dependencies.
pub fn dependency_folders(stack: &[String]) -> Vec<String> {
    let folders = [("npm", "node_modules"), ("python", ".venv"), ("python", "venv"), ("composer", "vendor")];
    folders
        .iter()
        .filter(|(name, _)| stack.iter().any(|used| used == name))
        .map(|(_, folder)| (*folder).into())
        .collect()
}

impl Root<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn read(&self, names: &[&str]) -> Option<String> {
        names.iter().find(|name| self.has(name)).map(|name| read_text(&self.0.join(name)).unwrap_or_default())
    }

    fn json(&self, name: &str) -> Option<Json> {
        self.read(&[name]).map(|text| serde_json::from_str(&text).unwrap_or_default())
    }
}

fn cargo(root: &Root) -> Option<Vec<String>> {
    let is_workspace = root.read(&["Cargo.toml"])?.lines().any(|line| line.trim() == "[workspace]");
    Some(vec![if is_workspace { "cargo test --workspace" } else { "cargo test" }.into()])
}

fn npm(root: &Root) -> Option<Vec<String>> {
    let package = root.json("package.json")?;
    let locks = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];
    let manager = locks.iter().find(|(lock, _)| root.has(lock)).map_or("npm", |(_, manager)| manager);
    // `npm init` writes a test script that always fails.
    let is_real =
        |name: &&str| package["scripts"][name].as_str().is_some_and(|script| !script.contains("no test specified"));
    let command = |name| {
        if name == "test" && manager != "bun" { format!("{manager} test") } else { format!("{manager} run {name}") }
    };
    Some(["lint", "typecheck", "test"].into_iter().filter(is_real).map(command).collect())
}

fn python(root: &Root) -> Option<Vec<String>> {
    let manifests = [
        "pyproject.toml",
        "setup.py",
        "setup.cfg",
        "requirements.txt",
        "requirements-dev.txt",
        "pytest.ini",
        "tox.ini",
    ];
    let texts: Vec<String> = manifests.iter().filter_map(|name| root.read(&[name])).collect();
    if texts.is_empty() {
        return None;
    }
    let launchers = [("uv.lock", "uv run python"), ("poetry.lock", "poetry run python"), (".venv", ".venv/bin/python")];
    let python = launchers.iter().find(|(sign, _)| root.has(sign)).map_or("python3", |(_, launcher)| launcher);
    let has_tests = root.has("tests") || root.has("conftest.py") || texts.iter().any(|text| text.contains("pytest"));
    Some(has_tests.then(|| format!("{python} -m pytest")).into_iter().collect())
}

fn go(root: &Root) -> Option<Vec<String>> {
    root.has("go.mod").then(|| vec!["go vet ./...".into(), "go test ./...".into()])
}

fn composer(root: &Root) -> Option<Vec<String>> {
    let script = (!root.json("composer.json")?["scripts"]["test"].is_null()).then_some("composer test");
    let phpunit = (root.has("phpunit.xml") || root.has("phpunit.xml.dist")).then_some("vendor/bin/phpunit");
    Some(script.or(phpunit).into_iter().map(Into::into).collect())
}

fn maven(root: &Root) -> Option<Vec<String>> {
    root.has("pom.xml").then(|| vec![if root.has("mvnw") { "./mvnw test" } else { "mvn test" }.into()])
}

fn gradle(root: &Root) -> Option<Vec<String>> {
    let builds = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    builds
        .iter()
        .any(|name| root.has(name))
        .then(|| vec![if root.has("gradlew") { "./gradlew test" } else { "gradle test" }.into()])
}

fn just(root: &Root) -> Option<Vec<String>> {
    Some(recipe("just", &root.read(&["justfile", "Justfile", ".justfile"])?))
}

fn make(root: &Root) -> Option<Vec<String>> {
    Some(recipe("make", &root.read(&["GNUmakefile", "Makefile", "makefile"])?))
}

fn recipe(program: &str, text: &str) -> Vec<String> {
    let declares = |name: &&str| {
        let mut heads = text.lines().filter_map(|line| line.split_once(':')).filter(|(_, rest)| !rest.starts_with('='));
        heads.any(|(head, _)| head.trim_start_matches('@').split(' ').next() == Some(name))
    };
    ["test", "check"].into_iter().find(declares).map(|name| format!("{program} {name}")).into_iter().collect()
}
