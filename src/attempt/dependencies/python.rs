//! Finds out which Python environment a checkout uses, where that lies outside it.

use crate::attempt::attempt::Attempt;
use crate::process::{Exit, Job, Limits, Next, Stream};
use crate::workspace::Snapshot;
use crate::workspace::worktree::{Installed, Python};
use anyhow::{Result, ensure};
use std::path::PathBuf;
use std::time::Duration;

const MANIFESTS: [&str; 5] = [
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "Pipfile",
];
const VARIABLES: [&str; 2] = ["UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"];
/// By its lock file, a tool that keeps environments elsewhere, and the command that says where.
const KEEPERS: [(&str, &[&str]); 2] = [
    ("poetry.lock", &["poetry", "env", "info", "--path"]),
    ("Pipfile.lock", &["pipenv", "--venv"]),
];
const PREFIX_AND_PATH: &[&str] = &[
    "python3",
    "-c",
    r#"import sys; print(sys.prefix, *sys.path, sep="\n")"#,
];
const PATIENCE: Duration = Duration::from_secs(60);

/// `files` are the checkout's. It is looked for once in a process.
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

    let may_be_copied = attempt
        .request
        .worktree
        .link
        .as_ref()
        .is_none_or(|links| !links.is_empty());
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

    let mut is_projects = VARIABLES
        .iter()
        .any(|name| std::env::var_os(name).is_some());
    for (_, command) in KEEPERS.iter().filter(|(lock, _)| root.join(lock).exists()) {
        let folder = ask_program(attempt, command).await?;
        if let Some(kept) = virtualenv(folder.trim().into()) {
            return Ok(kept);
        }
        is_projects |= !folder.trim().is_empty();
    }
    let said = ask_program(attempt, PREFIX_AND_PATH).await?;
    let (prefix, search_path) = said.split_once('\n').unwrap_or_default();
    Ok(virtualenv(prefix.into()).unwrap_or_else(|| Python::shared(root, search_path, is_projects)))
}

/// Empty if the program is missing or fails, since it then keeps no environment that checks could
/// use.
async fn ask_program(attempt: &Attempt<'_>, command: &[&str]) -> Result<String> {
    let job = Job {
        program: command[0].into(),
        args: command[1..].iter().map(|&word| word.into()).collect(),
        dir: attempt.checkout_root().into(),
        env: Vec::new(),
    };
    let limits = Limits {
        timeout: Some(PATIENCE),
        silence: None,
    };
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
    ensure!(
        matches!(exit, Exit::Code(_)),
        "`{}` {exit}",
        command.join(" ")
    );
    Ok(if exit == Exit::Code(0) {
        String::from_utf8_lossy(&said).into_owned()
    } else {
        String::new()
    })
}
