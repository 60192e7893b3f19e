use super::shell::{FailedCommand, RepoShell};
use crate::config::{Config, gather_facts};
use crate::model::Manifests;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::path::Path;

const MAKE_VENV: &str = "python3 -m venv --system-site-packages .venv";

/// The commands that install and check a throwaway repo. They are settled before any agent can
/// change the files from which flow discovers them.
#[derive(Serialize, Deserialize)]
pub struct Recipe {
    install: Vec<String>,
    pub checks: Vec<String>,
}

impl Recipe {
    /// Installs a new repo, and runs the project's `setup` in it.
    pub async fn install(
        shell: &RepoShell,
        config: &Config,
        log: &Path,
    ) -> Result<Result<Self, FailedCommand>> {
        let survey = || gather_facts(&shell.root, config.project.get());
        let mut facts = survey();
        // flow only finds an install for pip where there is a virtualenv.
        let has_manager = ["uv.lock", "poetry.lock"]
            .iter()
            .any(|lock| shell.root.join(lock).exists());
        let is_python = facts.stack.iter().any(|name| name == "python");
        if is_python && !has_manager && !facts.install_is_configured {
            if let Some(failed) = shell.run(&[MAKE_VENV.into()], log).await? {
                return Ok(Err(failed));
            }
            facts = survey();
        }
        let setup = config.workspace.get().and_then(|keys| keys.setup.values());
        let commands = [facts.install.clone(), setup.unwrap_or_default()].concat();
        let recipe = Self {
            install: facts.install,
            checks: facts.checks,
        };
        Ok(shell.run(&commands, log).await?.map_or(Ok(recipe), Err))
    }

    /// Installs again if a manifest or a lock file is among the `changed` paths.
    pub async fn reinstall_if_needed(
        &self,
        shell: &RepoShell,
        changed: impl IntoIterator<Item = impl AsRef<str>>,
        log: &Path,
    ) -> Result<Option<FailedCommand>> {
        let manifests = Manifests {
            of_all_ecosystems: true,
        };
        let mut changed = changed.into_iter();
        if !changed.any(|path| manifests.include(path.as_ref())) {
            return Ok(None);
        }
        shell.run(&self.install, log).await
    }
}
