//! The linters and type checkers that a project configures. None of their commands rewrites a file.

use super::folder::Folder;
use super::reading::purpose_of;
use super::{node, python, stack};
use std::collections::BTreeSet;
use std::path::Path;

pub struct Linter {
    pub name: &'static str,
    /// Ways to run it, the best first.
    pub commands: Vec<String>,
}

/// A tool's name, its arguments, and how the names of its configuration files start.
type Tool = (&'static str, &'static str, &'static [&'static str]);

const PYTHON: [Tool; 5] = [
    ("ruff", "check --no-fix", &["ruff.toml", ".ruff.toml"]),
    ("flake8", "", &[".flake8"]),
    ("black", "--check .", &[]),
    ("mypy", "", &["mypy.ini", ".mypy.ini"]),
    ("pyright", "", &["pyrightconfig.json"]),
];
const NODE: [Tool; 5] = [
    ("eslint", ".", &["eslint.config.", ".eslintrc"]),
    ("biome", "check .", &["biome.json"]),
    ("oxlint", "", &[".oxlintrc"]),
    (
        "prettier",
        "--check .",
        &["prettier.config.", ".prettierrc"],
    ),
    ("tsc", "--noEmit", &["tsconfig.json"]),
];
const PHP: [Tool; 2] = [
    ("phpstan", "analyse --no-progress", &["phpstan."]),
    ("psalm", "", &["psalm.xml"]),
];
const GO: [Tool; 2] = [
    ("golangci-lint", "run --fix=false", &[".golangci."]),
    ("staticcheck", "", &["staticcheck.conf"]),
];

/// Finds the project's linters. It leaves out any that one of `checks` runs.
pub fn linters(root: &Path, checks: &[String]) -> Vec<Linter> {
    let root = Folder::at(root);
    let aims = |command: &String| purpose_of(&root, command).aims;
    let reached: BTreeSet<_> = checks.iter().flat_map(aims).collect();
    [
        cargo(&root),
        node(&root),
        python(&root),
        go(&root),
        php(&root),
    ]
    .into_iter()
    .flatten()
    .filter(|linter| {
        linter
            .commands
            .iter()
            .all(|it| aims(it).is_disjoint(&reached))
    })
    .collect()
}

fn has_file(root: &Folder, starts: &[&str]) -> bool {
    root.names()
        .iter()
        .any(|name| starts.iter().any(|start| name.starts_with(start)))
}

fn linter(name: &'static str, commands: impl IntoIterator<Item = String>) -> Linter {
    Linter {
        name,
        commands: commands
            .into_iter()
            .map(|command| command.trim_end().into())
            .collect(),
    }
}

fn cargo(root: &Folder) -> Vec<Linter> {
    let Some(manifest) = root.toml("Cargo.toml") else {
        return Vec::new();
    };
    let has_lints = [&manifest, &manifest["workspace"]]
        .iter()
        .any(|table| table["lints"]["clippy"].is_object());
    let clippy = (has_lints || root.has_any(&["clippy.toml", ".clippy.toml"])).then(|| {
        linter(
            "clippy",
            ["cargo clippy --workspace --all-targets -- --deny warnings".into()],
        )
    });
    let rustfmt = root
        .has_any(&["rustfmt.toml", ".rustfmt.toml"])
        .then(|| linter("rustfmt", ["cargo fmt --all --check".into()]));
    clippy.into_iter().chain(rustfmt).collect()
}

fn node(root: &Folder) -> Vec<Linter> {
    if !root.has("package.json") {
        return Vec::new();
    }
    let tools = NODE.into_iter().filter(|(.., files)| has_file(root, files));
    tools
        .map(|(name, arguments, _)| {
            linter(
                name,
                [format!("{} {arguments}", node::installed(root, name))],
            )
        })
        .collect()
}

fn python(root: &Folder) -> Vec<Linter> {
    let pyproject = root.toml("pyproject.toml").unwrap_or_default();
    let interpreter = python::interpreter(root);
    let ini = ["setup.cfg", "tox.ini", "mypy.ini", ".mypy.ini"]
        .map(|name| root.text(name))
        .join("\n");
    let is_configured = |(name, _, files): &Tool| {
        has_file(root, files)
            || pyproject["tool"][name].is_object()
            || ini.contains(&format!("[{name}]"))
    };
    // With no path mypy checks its `files`, and refuses to run if there are none.
    let lists_files = !pyproject["tool"]["mypy"]["files"].is_null()
        || ini.lines().any(|line| line.starts_with("files"));
    let tools = PYTHON
        .into_iter()
        .filter(is_configured)
        .map(|(name, arguments, _)| {
            let arguments = if name == "mypy" && !lists_files {
                "."
            } else {
                arguments
            };
            let own = format!("{interpreter} -m {name} {arguments}");
            // A type checker from outside the project's environment would not see its dependencies.
            let global = (!["mypy", "pyright"].contains(&name) || interpreter == "python3")
                .then(|| format!("{name} {arguments}"))
                .filter(|_| which::which(name).is_ok());
            linter(name, [own].into_iter().chain(global))
        });
    tools.collect()
}

fn go(root: &Folder) -> Vec<Linter> {
    let Some(packages) = stack::go_packages(root) else {
        return Vec::new();
    };
    let tools = GO.into_iter().filter(|(.., files)| has_file(root, files));
    tools
        .map(|(name, arguments, _)| {
            linter(
                name,
                [format!("{} {packages}", [name, arguments].join(" ").trim())],
            )
        })
        .collect()
}

fn php(root: &Folder) -> Vec<Linter> {
    let tools = PHP.into_iter().filter(|(.., files)| has_file(root, files));
    tools
        .map(|(name, arguments, _)| linter(name, [format!("vendor/bin/{name} {arguments}")]))
        .collect()
}
