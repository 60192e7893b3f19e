//! Tells a project's stack, checks and install commands from the files at its root.

use super::folder::Folder;
use super::stack_commands::StackCommands;
use super::{node, python};
use crate::text::shell_word;

#[derive(Debug, Default)]
pub struct Stack {
    pub stack: Vec<String>,
    pub checks: Vec<String>,
    pub install: Vec<String>,
}

/// Gives `None` if the project does not use the stack.
type Probe = fn(&Folder) -> Option<StackCommands>;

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

pub fn discover(root: &Folder) -> Stack {
    let mut found = Stack::default();
    for (name, probe) in LANGUAGES {
        if let Some(commands) = probe(root) {
            found.stack.push(name.into());
            found.checks.extend(commands.checks);
            found.install.extend(commands.install);
        }
    }
    for (name, probe) in TASK_RUNNERS {
        if let Some(commands) = probe(root) {
            found.stack.push(name.into());
            // A task runner's `test` mostly calls the language's own, which would run twice.
            if found.checks.is_empty() {
                found.checks = commands.checks;
            }
        }
    }
    found
}

fn cargo(root: &Folder) -> Option<StackCommands> {
    let is_workspace = root.toml("Cargo.toml")?["workspace"].is_object();
    let check = if is_workspace {
        "cargo test --workspace"
    } else {
        "cargo test"
    };
    Some(StackCommands::checking([check]))
}

fn go(root: &Folder) -> Option<StackCommands> {
    let packages = go_packages(root)?;
    Some(StackCommands::checking([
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

fn composer(root: &Folder) -> Option<StackCommands> {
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
    Some(StackCommands {
        install: vec![install.into()],
        ..StackCommands::checking(script.or(phpunit))
    })
}

fn maven(root: &Folder) -> Option<StackCommands> {
    if !root.has("pom.xml") {
        return None;
    }
    let check = if root.has("mvnw") {
        "./mvnw test"
    } else {
        "mvn test"
    };
    Some(StackCommands::checking([check]))
}

fn gradle(root: &Folder) -> Option<StackCommands> {
    let scripts = [
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ];
    if !root.has_any(&scripts) {
        return None;
    }
    let check = if root.has("gradlew") {
        "./gradlew test"
    } else {
        "gradle test"
    };
    Some(StackCommands::checking([check]))
}

fn just(root: &Folder) -> Option<StackCommands> {
    let text = root.read(&["justfile", "Justfile", ".justfile"])?;
    Some(StackCommands::checking(recipe("just", &text)))
}

fn make(root: &Folder) -> Option<StackCommands> {
    let text = root.read(&["GNUmakefile", "Makefile", "makefile"])?;
    Some(StackCommands::checking(recipe("make", &text)))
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
