//! Whether an installed agent program can work here. `flow doctor` and the start of a run ask alike.

use super::versions::is_users_program;
use crate::config::Project;
use crate::model::{ProviderKind, Sandbox};
use crate::process::Launcher;
use crate::provider::{Registry, check_codex_sandbox};
use crate::sandbox::Bubblewrap;
use anyhow::Result;

/// Refuses a provider that would fail at once in flow's sandbox.
pub fn check_in_sandbox(
    providers: &Registry,
    name: &str,
    sandbox: &Sandbox,
    bubblewrap: &Bubblewrap,
) -> Result<()> {
    if providers.abilities(name).own_sandbox {
        bubblewrap.check_nesting("Codex")?;
    }
    providers.check_access(name, sandbox)
}

/// Refuses a provider whose own sandbox cannot start. A program that the repo supplies is not
/// asked, and neither is one behind a launcher such as `npx`.
pub async fn check_own_sandbox(
    providers: &Registry,
    name: &str,
    project: &Project,
    launcher: &Launcher,
) -> Result<()> {
    let is_codex = providers
        .built_in(name)
        .is_some_and(|built_in| built_in.kind == ProviderKind::Codex);
    if is_codex
        && providers.abilities(name).own_sandbox
        && let Ok(program) = providers.locate(name)
        && is_users_program(project, name, &program)
    {
        check_codex_sandbox(launcher, &program).await?;
    }
    Ok(())
}
