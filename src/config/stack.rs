//! Tells a project's stack, checks and install commands from the files at its root.

use super::folder::Folder;
use super::{node, python};
use crate::text::shell_word;

#[derive(Debug, Default)]
pub struct Found {
    pub stack: Vec<String>,
    pub checks: Vec<String>,
    pub install: Vec<String>,
}

/// Those of one stack.
pub struct Commands {
    pub checks: Vec<String>,
    /// They run after a manifest has changed, so they update the lock file, and upgrade nothing else.
    pub install: Vec<String>,
}

/// Gives `None` if the project does not use the stack.
type Probe = fn(&Folder) -> Option<Commands>;

/// Before Composer 2.9, `--minimal-changes` only holds for an update that names packages.
const COMPOSER_INSTALL: &str = "composer update '*/*' --minimal-changes --no-interaction";

const LANGUAGES: [(&str, Probe); 7] = [
    ("cargo", cargo),
    ("npm", node::commands),
    ("python", python::commands),
    ("go", go),
    ("composer", composer),
    ("maven", maven),
    ("gradle", gradle),
];
const TASK_RUNNERS: [(&str, Probe); 2] = [("just", just), ("make", make)];

pub fn discover(root: &Folder) -> Found {
    let mut found = Found::default();
    for (probes, is_fallback) in [(&LANGUAGES[..], false), (&TASK_RUNNERS[..], true)] {
        for (name, commands) in probes
            .iter()
            .filter_map(|(name, probe)| Some((name, probe(root)?)))
        {
            found.stack.push((*name).into());
            // A task runner's `test` mostly calls the language's own, which would run twice.
            if !is_fallback || found.checks.is_empty() {
                found.checks.extend(commands.checks);
            }
            found.install.extend(commands.install);
        }
    }
    found
}

impl Commands {
    /// For a stack whose checks fetch what they need.
    fn checking(checks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            checks: checks.into_iter().map(Into::into).collect(),
            install: Vec::new(),
        }
    }
}

fn cargo(root: &Folder) -> Option<Commands> {
    let is_workspace = root.toml("Cargo.toml")?["workspace"].is_object();
    Some(Commands::checking([if is_workspace {
        "cargo test --workspace"
    } else {
        "cargo test"
    }]))
}

fn go(root: &Folder) -> Option<Commands> {
    let packages = go_packages(root)?;
    Some(Commands::checking([
        format!("go vet {packages}"),
        format!("go test {packages}"),
    ]))
}

/// `./...` stops at a module's edge, so each module of a workspace is named.
pub fn go_packages(root: &Folder) -> Option<String> {
    let work = root.text("go.work");
    let lines = work
        .lines()
        .filter_map(|line| line.split("//").next())
        .filter(|line| !line.contains("=>"));
    let paths = lines.map(|line| {
        line.trim()
            .trim_start_matches("use ")
            .trim_matches([' ', '(', ')', '"'])
    });
    let is_own =
        |path: &&str| !path.is_empty() && !path.starts_with('/') && !path.starts_with("..");
    let modules = paths
        .filter(is_own)
        .filter(|path| root.join(path).has("go.mod"));
    let pattern = |path: &str| match path.trim_start_matches("./").trim_end_matches('/') {
        "" | "." => "./...".into(),
        path => shell_word(&format!("./{path}/...")),
    };
    let patterns: Vec<String> = modules.map(pattern).collect();
    if patterns.is_empty() {
        root.has("go.mod").then(|| "./...".into())
    } else {
        Some(patterns.join(" "))
    }
}

fn composer(root: &Folder) -> Option<Commands> {
    let script =
        (!root.json("composer.json")?["scripts"]["test"].is_null()).then_some("composer test");
    let phpunit = root
        .has_any(&["phpunit.xml", "phpunit.xml.dist"])
        .then_some("vendor/bin/phpunit");
    // With no lock file there is nothing to keep to, and an update that names packages is refused.
    let install = if root.has("composer.lock") {
        COMPOSER_INSTALL
    } else {
        "composer install --no-interaction"
    };
    Some(Commands {
        install: vec![install.into()],
        ..Commands::checking(script.or(phpunit))
    })
}

fn maven(root: &Folder) -> Option<Commands> {
    root.has("pom.xml").then(|| {
        Commands::checking([if root.has("mvnw") {
            "./mvnw test"
        } else {
            "mvn test"
        }])
    })
}

fn gradle(root: &Folder) -> Option<Commands> {
    root.has_any(&[
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ])
    .then(|| {
        Commands::checking([if root.has("gradlew") {
            "./gradlew test"
        } else {
            "gradle test"
        }])
    })
}

fn just(root: &Folder) -> Option<Commands> {
    Some(Commands::checking(recipe(
        "just",
        &root.read(&["justfile", "Justfile", ".justfile"])?,
    )))
}

fn make(root: &Folder) -> Option<Commands> {
    Some(Commands::checking(recipe(
        "make",
        &root.read(&["GNUmakefile", "Makefile", "makefile"])?,
    )))
}

fn recipe(program: &str, text: &str) -> Vec<String> {
    let declares = |name: &&str| {
        let mut heads = text
            .lines()
            .filter_map(|line| line.split_once(':'))
            .filter(|(_, rest)| !rest.starts_with('='));
        heads.any(|(head, _)| head.trim_start_matches('@').split(' ').next() == Some(name))
    };
    ["test", "check"]
        .into_iter()
        .find(declares)
        .map(|name| format!("{program} {name}"))
        .into_iter()
        .collect()
}
