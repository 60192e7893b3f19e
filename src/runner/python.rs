//! Finds out which Python environment a checkout uses, where that lies outside it.

use super::attempt::Occasion;
use crate::process::{Exit, Job, Limits, Next, Stream};
use crate::workspace::Snapshot;
use crate::workspace::worktree::{Installed, Python};
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::time::Duration;

const MANIFESTS: [&str; 5] = ["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "Pipfile"];
const VARIABLES: [&str; 2] = ["UV_PROJECT_ENVIRONMENT", "VIRTUAL_ENV"];
/// By its lock file, a tool that keeps environments elsewhere, and the command that says where.
const KEEPERS: [(&str, &[&str]); 2] =
    [("poetry.lock", &["poetry", "env", "info", "--path"]), ("Pipfile.lock", &["pipenv", "--venv"])];
const PREFIX_AND_PATH: &[&str] = &["python3", "-c", r#"import sys; print(sys.prefix, *sys.path, sep="\n")"#];
const PATIENCE: Duration = Duration::from_secs(60);

impl Occasion<'_> {
    pub async fn python(&self, repo: &Option<String>, checkout: &Snapshot) -> Result<Python> {
        let cell = self.runner.worktrees.pythons.borrow_mut().entry(repo.clone()).or_default().clone();
        let root = self.runner.scene(|scene| scene.facts(repo.as_deref()).root.clone());
        cell.get_or_try_init(|| self.find_python(&root, checkout)).await.cloned()
    }

    async fn find_python(&self, root: &Path, checkout: &Snapshot) -> Result<Python> {
        if !checkout.paths().any(|path| MANIFESTS.contains(&path.rsplit('/').next().unwrap_or(path))) {
            return Ok(Python::Inside);
        }
        let may_be_copied = self.runner.links().is_none_or(|links| !links.is_empty());
        let virtualenv = |folder: PathBuf| {
            let is_outside = folder.is_absolute() && folder.canonicalize().is_ok() && !folder.starts_with(root);
            (may_be_copied && is_outside && folder.join("pyvenv.cfg").exists()).then_some(Python::Virtualenv(folder))
        };
        if let Some(active) = VARIABLES.iter().filter_map(std::env::var_os).find_map(|folder| virtualenv(folder.into()))
        {
            return Ok(active);
        }
        if Installed::find(root, checkout).has_virtualenv() {
            return Ok(Python::Inside);
        }
        let mut is_projects = VARIABLES.iter().any(|name| std::env::var_os(name).is_some());
        for (_, command) in KEEPERS.iter().filter(|(lock, _)| root.join(lock).exists()) {
            let folder = self.ask_program(command, root).await?;
            if let Some(kept) = virtualenv(folder.trim().into()) {
                return Ok(kept);
            }
            is_projects |= !folder.trim().is_empty();
        }
        let said = self.ask_program(PREFIX_AND_PATH, root).await?;
        let (prefix, search_path) = said.split_once('\n').unwrap_or_default();
        Ok(virtualenv(prefix.into()).unwrap_or_else(|| Python::shared(root, search_path, is_projects)))
    }

    /// Empty if the program is missing or fails, since it then keeps no environment that checks could use.
    async fn ask_program(&self, command: &[&str], dir: &Path) -> Result<String> {
        let args = command[1..].iter().map(|&word| word.into()).collect();
        let job = Job { program: command[0].into(), args, dir: dir.into(), env: Vec::new() };
        let mut said = Vec::new();
        let exit = self.launcher.run(job, &[], Limits { timeout: Some(PATIENCE), silence: None }, |stream, bytes| {
            said.extend(if stream == Stream::Out { bytes } else { &[] });
            Ok(Next::More)
        });
        let exit = exit.await.unwrap_or(Exit::Code(127));
        ensure!(matches!(exit, Exit::Code(_)), "`{}` {exit}", command.join(" "));
        Ok(if exit == Exit::Code(0) { String::from_utf8_lossy(&said).into_owned() } else { String::new() })
    }
}
