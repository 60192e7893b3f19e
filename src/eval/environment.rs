//! Keeps the user's variables from leading a throwaway repo to the checkout's code or builds.

use crate::git::REPO_VARIABLES;
use crate::process::Environment;
use std::env;
use std::path::{Path, PathBuf};

const REMOVED: [&str; 7] = [
    "VIRTUAL_ENV",
    "UV_PROJECT_ENVIRONMENT",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "PWD",
    "OLDPWD",
    "INIT_CWD",
];

pub fn apart_from(checkout: &Path) -> Environment {
    let mut environment = Environment {
        // Poetry would otherwise leave a virtualenv in its cache for each trial.
        set: vec![("POETRY_VIRTUALENVS_IN_PROJECT".into(), "true".into())],
        unset: REMOVED
            .iter()
            .chain(&REPO_VARIABLES)
            .map(|&name| name.into())
            .collect(),
    };
    let venv = env::var_os("VIRTUAL_ENV").filter(|venv| !venv.is_empty());
    let leads_back = |path: &PathBuf| {
        path.canonicalize()
            .is_ok_and(|real| path.is_absolute() && real.starts_with(checkout))
            || venv.as_ref().is_some_and(|venv| path.starts_with(venv))
    };
    for (name, value) in env::vars_os() {
        let Some(name) = name.to_str().filter(|name| name.ends_with("PATH")) else {
            continue;
        };
        if !env::split_paths(&value).any(|path| leads_back(&path)) {
            continue;
        }
        let others = env::split_paths(&value).filter(|path| !leads_back(path));
        match env::join_paths(others).ok().filter(|list| !list.is_empty()) {
            Some(list) => environment
                .set
                .push((name.into(), list.to_string_lossy().into())),
            None => environment.unset.push(name.into()),
        }
    }
    environment
}
