//! Examines the programs that flow starts: git, tmux, the agent programs and the forge's.

use super::finding::Finding;
use crate::config::{Config, Project, declare};
use crate::forge::{Forge, Remotes};
use crate::git::{Git, check_git_version};
use crate::process::{Launcher, Pool};
use crate::provider::{Registry, version};
use crate::resolve;
use crate::run::{check_in_sandbox, check_own_sandbox, forge_settings, is_users_program};
use crate::sandbox::Bubblewrap;
use crate::view::words;
use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

const FORGE_PATIENCE: Duration = Duration::from_secs(10);

pub async fn examine(project: &Project, config: &Config) -> Result<Vec<Finding>> {
    let (launcher, _never_cancelled) = Launcher::new(Rc::new(Pool::new("doctor".into())));
    let git = tool(&launcher, "git", "--version", "to measure changes").await;
    let git = git.and_then(|said| check_git_version(&said).map(|()| said));
    let tmux = tool(&launcher, "tmux", "-V", "for --tmux").await;
    let mut findings = vec![
        Finding::of("git", git, true),
        Finding::of("tmux", tmux, false),
    ];
    let (providers, forge) = tokio::join!(
        providers(&launcher, project, config),
        forge(&launcher, project, config)
    );
    findings.extend(providers.into_iter().chain(forge));
    Ok(findings)
}

/// Gives `None` for a project without a remote.
async fn forge(launcher: &Launcher, project: &Project, config: &Config) -> Option<Finding> {
    let remotes = Remotes::of_checkout(&Git::at(&project.root)).ok()?;
    let forge = Forge::of(&project.root, &remotes, forge_settings(config), launcher);
    let found = match tokio::time::timeout(FORGE_PATIENCE, forge).await {
        Ok(found) => found.map(|_| format!("that of `{}`, for --issue and --pr", remotes.target)),
        Err(_) => Err(anyhow!("that of `{}` does not answer", remotes.target)),
    };
    Some(Finding::of("forge", found, false))
}

async fn tool(launcher: &Launcher, name: &str, flag: &str, purpose: &str) -> Result<String> {
    let program = which::which(name).map_err(|_| anyhow!("not found; install it {purpose}"))?;
    version(launcher, &program, flag).await
}

async fn providers(launcher: &Launcher, project: &Project, config: &Config) -> Vec<Finding> {
    let providers = Registry::new(&project.root, declare(&config.providers), None);
    let default = providers.choose(config.provider.get().map(String::as_str));
    // An error in the configuration is a finding of its own.
    let tables = Config::sandbox_tables(project).unwrap_or_default();
    let sandbox = resolve::sandbox(None, &tables, None);
    let check = async |name: &str| match &sandbox {
        // A sandbox that cannot start is a finding of its own.
        Some(sandbox) => Bubblewrap::find().map_or(Ok(()), |bubblewrap| {
            check_in_sandbox(&providers, name, sandbox, &bubblewrap)
        }),
        None => check_own_sandbox(&providers, name, project, launcher).await,
    };
    let examine = async |(name, has_version): (&str, bool)| {
        let located = providers.locate(name);
        let is_users = |program: &PathBuf| is_users_program(project, name, program);
        let is_projects = has_version && located.as_ref().is_ok_and(|found| !is_users(found));
        let mut found = match located {
            Ok(program) if is_projects => Ok(format!(
                "{}, not asked for its version, since the project supplies it",
                program.display()
            )),
            // A program that is not known to have `--version` might take it for a task.
            Ok(program) if has_version => version(launcher, &program, "--version").await,
            found => found.map(|program| program.display().to_string()),
        };
        let built_in = providers.built_in(name).filter(|_| !is_projects);
        if let (Some(built_in), Ok(text)) = (built_in, &mut found) {
            let doubt =
                version::caveat(built_in, text).map(|_| ", so a role's limits may not hold");
            *text += &format!(
                " (tested with {}{})",
                built_in.tested,
                doubt.unwrap_or_default()
            );
        }
        let is_default = default.as_deref() == Some(name);
        if is_default && let Ok(text) = &mut found {
            *text += ", the default provider";
        }
        if found.is_ok() {
            found = check(name).await.and(found);
        }
        let is_needed = is_default || config.providers.named(name).is_some();
        Finding::of(name, found, is_needed)
    };
    let mut findings = join_all(providers.all().map(examine)).await;
    if providers.locate("claude").is_ok() {
        findings.extend(billed_key());
    }
    let chosen = match &default {
        Some(name) => providers.check_declared(name),
        None => Err(anyhow!("none is installed; install one of those above")),
    };
    if let Err(error) = chosen {
        findings.push(Finding::fault("provider", format!("{error:#}")));
    }
    findings
}

async fn version(launcher: &Launcher, program: &Path, flag: &str) -> Result<String> {
    let said = version::ask(launcher, program, flag).await?;
    Ok(words::line(&said, 80))
}

/// Warns of an API key, which Claude Code bills in place of a subscription when flow runs it.
fn billed_key() -> Option<Finding> {
    std::env::var_os("ANTHROPIC_API_KEY").filter(|key| !key.is_empty())?;
    let text = "ANTHROPIC_API_KEY is set, so Claude Code bills that key, and not a subscription; \
                unset it to use your login";
    Some(Finding::lack("billing", text))
}
