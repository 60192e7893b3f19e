//! Finds out which Python environment a checkout uses, where that lies outside it.

use crate::attempt::Attempt;
use crate::process::{Exit, Job, Limits, Next, Stream};
use crate::workspace::Snapshot;
use crate::workspace::worktree::{Installed, Python};
use anyhow::{Result, bail};
use std::path::PathBuf;
use std::time::Duration;

pub(super) const MANIFESTS: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "Pipfile",
];
const VARIABLES: [&str; 2] = ["UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"];
/// The tools that keep environments outside the project: each one's lock file, and the command that
/// prints where its environment is.
const ENVIRONMENT_MANAGERS: [(&str, &[&str]); 2] = [
    ("poetry.lock", &["poetry", "env", "info", "--path"]),
    ("Pipfile.lock", &["pipenv", "--venv"]),
];
const PREFIX_AND_PATH: &[&str] = &[
    "python3",
    "-c",
    r#"import sys; print(sys.prefix, *sys.path, sep="\n")"#,
];
const TIMEOUT: Duration = Duration::from_secs(60);

/// The checkout's Python environment, which is looked for once in a process. `files` is a snapshot
/// of the checkout.
pub async fn python(attempt: &Attempt<'_>, files: &Snapshot) -> Result<Python> {
    let cell = attempt.workspaces().python(attempt.repo());
    cell.get_or_try_init(|| find(attempt, files)).await.cloned()
}

async fn find(attempt: &Attempt<'_>, files: &Snapshot) -> Result<Python> {
    let root = attempt.checkout_root();
    let is_manifest = |path: &str| MANIFESTS.contains(&path.rsplit('/').next().unwrap_or(path));
    if !files.paths().any(is_manifest) {
        return Ok(Python::Inside);
    }

    let links = attempt.request.worktree.link.as_ref();
    let may_be_copied = links.is_none_or(|links| !links.is_empty());
    let virtualenv = |folder: PathBuf| {
        let is_outside =
            folder.is_absolute() && folder.canonicalize().is_ok() && !folder.starts_with(root);
        let is_virtualenv = folder.join("pyvenv.cfg").exists();
        (may_be_copied && is_outside && is_virtualenv).then_some(Python::Virtualenv(folder))
    };
    let mut activated = VARIABLES.iter().filter_map(std::env::var_os);
    if let Some(active) = activated.find_map(|folder| virtualenv(folder.into())) {
        return Ok(active);
    }
    if Installed::find(root, files).has_virtualenv() {
        return Ok(Python::Inside);
    }

    let is_set = |name| std::env::var_os(name).is_some();
    let mut is_project_specific = VARIABLES.iter().any(is_set);
    for (_, command) in ENVIRONMENT_MANAGERS
        .iter()
        .filter(|(lock, _)| root.join(lock).exists())
    {
        let folder = ask_program(attempt, command).await?;
        if let Some(kept) = virtualenv(folder.trim().into()) {
            return Ok(kept);
        }
        is_project_specific |= !folder.trim().is_empty();
    }
    let said = ask_program(attempt, PREFIX_AND_PATH).await?;
    let (prefix, search_path) = said.split_once('\n').unwrap_or_default();
    Ok(virtualenv(prefix.into())
        .unwrap_or_else(|| Python::shared(root, search_path, is_project_specific)))
}

/// Gives what a command prints. That is empty if the program is missing or fails, since it then
/// keeps no environment that checks could use.
pub(super) async fn ask_program(attempt: &Attempt<'_>, command: &[&str]) -> Result<String> {
    let job = Job {
        program: command[0].into(),
        args: command[1..].iter().map(|&word| word.into()).collect(),
        dir: attempt.checkout_root().into(),
        env: Vec::new(),
    };
    let limits = Limits::timeout(Some(TIMEOUT));
    let mut said = Vec::new();
    let exit = attempt.launcher().run(job, &[], limits, |stream, bytes| {
        if stream == Stream::Out {
            said.extend(bytes);
        }
        Ok(Next::More)
    });
    let Ok(exit) = exit.await else {
        return Ok(String::new());
    };
    match exit {
        Exit::Code(0) => Ok(String::from_utf8_lossy(&said).into_owned()),
        Exit::Code(_) => Ok(String::new()),
        _ => bail!("`{}` {exit}", command.join(" ")),
    }
}
