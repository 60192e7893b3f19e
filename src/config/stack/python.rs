//! The commands of a Python project. None of them installs outside a virtualenv.

use super::folder::{Folder, command_in};
use super::node_package::folders_matching;
use super::stack_commands::StackCommands;
use crate::text::shell_word;
use etcetera::BaseStrategy;
use serde_json::Value as Json;
use std::env::{var, var_os};
use std::path::PathBuf;

const MANIFESTS: [&str; 6] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "tox.ini",
    "manage.py",
];
const REQUIREMENTS: [&str; 11] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements-test.txt",
    "requirements_test.txt",
    "test-requirements.txt",
    "requirements/base.txt",
    "requirements/dev.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
];
const EXTRAS: [&str; 4] = ["test", "tests", "testing", "dev"];
const VENV_SIGN: &str = "pyvenv.cfg";
/// Poetry 1 upgrades everything without this flag, and Poetry 2 refuses it.
const POETRY_LOCK: &str =
    "poetry lock --no-interaction $(poetry lock --help | grep -o -m1 -e --no-update)";

pub fn commands(root: &Folder) -> Option<StackCommands> {
    let texts: Vec<String> = MANIFESTS
        .iter()
        .chain(&REQUIREMENTS)
        .filter_map(|name| root.read(&[name]))
        .collect();
    if texts.is_empty() {
        return None;
    }
    let python = interpreter(root);
    let uses_pytest = root.has_any(&["pytest.ini", "conftest.py", "tests/conftest.py"])
        || texts.iter().any(|text| text.contains("pytest"));
    let check = if !uses_pytest && root.text("manage.py").contains("django") {
        Some(format!("{python} manage.py test"))
    } else {
        (uses_pytest || root.has("tests")).then(|| format!("{python} -m pytest"))
    };
    Some(StackCommands {
        checks: with_members(root, check),
        install: install(root),
    })
}

/// Adds the tests of a uv workspace's members to the root's own `check`.
fn with_members(root: &Folder, check: Option<String>) -> Vec<String> {
    let pyproject = root.toml("pyproject.toml").unwrap_or_default();
    let patterns = |key: &str, sign: &str| -> Vec<String> {
        let listed = pyproject["tool"]["uv"]["workspace"][key].as_array();
        let listed = listed.into_iter().flatten().filter_map(Json::as_str);
        listed.map(|pattern| format!("{sign}{pattern}")).collect()
    };
    let mut members = folders_matching(
        root,
        &[patterns("members", ""), patterns("exclude", "!")].concat(),
    );
    members.retain(|path| root.join(path).has("pyproject.toml") && has_tests(&root.join(path), 2));
    // pytest's settings at the root show that it is run from there, for all that they do not leave out.
    let settings = match &pyproject["tool"]["pytest"] {
        Json::Null => root.read(&["pytest.ini"]),
        table => Some(table.to_string()),
    };
    let own = match &settings {
        _ if members.is_empty() => check,
        Some(_) => check,
        None => check
            .filter(|_| root.has_folder("tests"))
            .map(|check| check + " tests"),
    };
    if let Some(settings) = settings {
        let paths = settings.split_once("testpaths").map(|(_, paths)| paths);
        let is_named = |paths: &str, member: &str| {
            member
                .split('/')
                .next()
                .is_some_and(|top| paths.contains(top))
        };
        members.retain(|member| paths.is_some_and(|paths| !is_named(paths, member)));
    }
    let in_member = |path: &String| {
        command_in(
            path,
            &format!("{} -m pytest", interpreter(&root.join(path))),
        )
    };
    own.into_iter()
        .chain(members.iter().map(in_member))
        .collect()
}

/// Whether there are tests in the folder, or at most `depth` folders below it.
fn has_tests(folder: &Folder, depth: usize) -> bool {
    let is_test = |name: &String| {
        name == "tests"
            || (name.starts_with("test_") && name.ends_with(".py"))
            || name.ends_with("_test.py")
    };
    let has_some = |name: &String| {
        !name.starts_with('.')
            && folder.has_folder(name)
            && has_tests(&folder.join(name), depth - 1)
    };
    let names = folder.names();
    names.iter().any(is_test) || (depth > 0 && names.iter().any(has_some))
}

/// The command that starts Python with the project's dependencies.
pub fn interpreter(root: &Folder) -> String {
    if root.has("uv.lock") || is_in_uv_workspace(root) {
        return "uv run python".into();
    }
    if root.has("poetry.lock") {
        return "poetry run python".into();
    }
    // A conda environment has no `pyvenv.cfg`.
    let folder = venv_for(root).or_else(|| root.has(".venv/bin/python").then(|| ".venv".into()));
    folder.map_or("python3".into(), |folder| python_of(&folder))
}

fn is_in_uv_workspace(root: &Folder) -> bool {
    let is_workspace = |folder: Folder| {
        folder.has("uv.lock")
            && folder
                .toml("pyproject.toml")
                .is_some_and(|it| it["tool"]["uv"]["workspace"].is_object())
    };
    root.upwards()
        .skip(1)
        .any(|(_, folder)| is_workspace(folder))
}

fn python_of(venv: &str) -> String {
    let start = if venv.starts_with('-') || venv.contains('=') {
        "./"
    } else {
        ""
    };
    shell_word(&format!("{start}{venv}/bin/python"))
}

fn active_venv() -> Option<Folder> {
    var_os("VIRTUAL_ENV")
        .filter(|path| !path.is_empty())
        .map(Folder::at)
        .filter(|it| it.has(VENV_SIGN))
}

/// Gives the relative path of the nearest virtualenv.
fn venv_for(root: &Folder) -> Option<String> {
    root.upwards()
        .find_map(|(way, folder)| Some(way + &venv_in(&folder)?))
}

/// Finds a virtualenv in the folder. It prefers the active one, and then one with a usual name.
fn venv_in(root: &Folder) -> Option<String> {
    let active = active_venv().and_then(|venv| {
        Some(
            venv.path
                .strip_prefix(&root.path)
                .ok()?
                .to_str()?
                .to_owned(),
        )
    });
    let mut names = active
        .into_iter()
        .chain([".venv".into(), "venv".into()])
        .chain(root.names());
    names.find(|name| !name.is_empty() && root.join(name).has(VENV_SIGN))
}

fn install(root: &Folder) -> Vec<String> {
    let pyproject = root.toml("pyproject.toml").unwrap_or_default();
    let extras = extras(root, &pyproject);
    // A copy of the link would lead to the user's own environment.
    let is_linked = venv_for(root).is_some_and(|venv| root.path.join(venv).is_symlink());
    // A workspace is installed from its root.
    if is_linked || is_in_uv_workspace(root) {
        Vec::new()
    } else if root.has("uv.lock") {
        Vec::from_iter(uv(&pyproject, &extras))
    } else if root.has("poetry.lock") {
        poetry(root, &extras)
    } else {
        pip(root, &pyproject, &extras)
    }
}

/// Gives those of the project's extras that tests usually need.
fn extras(root: &Folder, pyproject: &Json) -> Vec<&'static str> {
    let after = |file: &str, key: &str| {
        root.text(file)
            .split_once(key)
            .map(|(_, rest)| rest.to_owned())
    };
    let cfg = after("setup.cfg", "[options.extras_require]").unwrap_or_default();
    let script = after("setup.py", "extras_require").unwrap_or_default();
    let is_declared = |name: &&str| {
        let mut section = cfg.lines().take_while(|line| !line.starts_with('['));
        pyproject["project"]["optional-dependencies"][name].is_array()
            || pyproject["tool"]["poetry"]["extras"][name].is_array()
            || section.any(|line| line.split('=').next().map(str::trim_end) == Some(name))
            || script.replace('\'', "\"").contains(&format!("\"{name}\":"))
    };
    EXTRAS.into_iter().filter(is_declared).collect()
}

fn uv(pyproject: &Json, extras: &[&str]) -> Option<String> {
    // Containers point this at the system's Python.
    if var_os("UV_PROJECT_ENVIRONMENT").is_some_and(|path| PathBuf::from(path).is_absolute()) {
        return None;
    }
    let settings = &pyproject["tool"]["uv"];
    let mut command = String::from("uv sync --inexact");
    if settings["workspace"].is_object() {
        command += " --all-packages";
    }
    if settings["conflicts"].is_null() {
        command.extend(extras.iter().map(|extra| format!(" --extra {extra}")));
    }
    Some(command)
}

fn poetry(root: &Folder, extras: &[&str]) -> Vec<String> {
    // Poetry takes conda's base environment as a sign that none is active, and any other as its
    // own.
    let is_in_base = var("CONDA_DEFAULT_ENV").is_ok_and(|name| name == "base");
    let active = var_os("VIRTUAL_ENV")
        .or(var_os("CONDA_PREFIX"))
        .filter(|_| !is_in_base);
    let uses_virtualenv = match active {
        Some(_) => active_venv().is_some(),
        None if root.has(".venv") => root.join(".venv").has(VENV_SIGN),
        None => poetry_makes_virtualenvs(root),
    };
    if !uses_virtualenv {
        return Vec::new();
    }
    let extras: String = extras
        .iter()
        .map(|extra| format!(" --extras {extra}"))
        .collect();
    vec![
        POETRY_LOCK.into(),
        format!("poetry install --no-interaction{extras}"),
    ]
}

fn poetry_makes_virtualenvs(root: &Folder) -> bool {
    if let Ok(value) = var("POETRY_VIRTUALENVS_CREATE") {
        return ["true", "1"].contains(&value.to_lowercase().as_str());
    }
    let folders = etcetera::base_strategy::choose_native_strategy().ok();
    let usual = folders.map(|it| {
        if cfg!(target_os = "macos") {
            it.data_dir()
        } else {
            it.config_dir()
        }
    });
    let users = var_os("POETRY_CONFIG_DIR")
        .map(PathBuf::from)
        .or(usual.map(|folder| folder.join("pypoetry")));
    let files = [
        root.toml("poetry.toml"),
        users.and_then(|folder| Folder::at(folder).toml("config.toml")),
    ];
    files
        .iter()
        .flatten()
        .find_map(|settings| settings["virtualenvs"]["create"].as_bool())
        .unwrap_or(true)
}

fn pip(root: &Folder, pyproject: &Json, extras: &[&str]) -> Vec<String> {
    let (venv, python) = match (venv_for(root), active_venv()) {
        (Some(name), _) => (root.join(&name), python_of(&name)),
        // If the variable were unset by then, `/bin/python` would be the system's.
        (None, Some(venv)) => (venv, r#""${VIRTUAL_ENV:?}/bin/python""#.into()),
        (None, None) => return Vec::new(),
    };
    let installer = if venv.has("bin/pip") {
        format!("{python} -m pip install")
    } else if venv
        .text(VENV_SIGN)
        .lines()
        .any(|line| line.starts_with("uv ="))
    {
        format!("uv pip install --python {python}")
    } else {
        return Vec::new();
    };
    // Each file gets its own command, since a file with hashes cannot share one with a file
    // without.
    let files = REQUIREMENTS.iter().filter(|name| root.has(name));
    let mut commands: Vec<String> = files.map(|name| format!("{installer} -r {name}")).collect();
    let is_package = root.has("setup.py")
        || pyproject["build-system"].is_object()
        || (pyproject["project"].is_object() && commands.is_empty());
    if is_package {
        let target = if extras.is_empty() {
            ".".into()
        } else {
            format!("'.[{}]'", extras.join(","))
        };
        commands.push(format!("{installer} -e {target}"));
    }
    commands
}
