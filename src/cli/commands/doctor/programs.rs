//! Examines the programs that flow starts: git, tmux and the agent programs.

use super::finding::Finding;
use crate::config::{Config, Project, declare};
use crate::git::check_git_version;
use crate::process::{Exit, Job, Launcher, Limits, Next, Pool, Stream};
use crate::provider::Registry;
use crate::view::words;
use anyhow::{Result, anyhow, ensure};
use futures_util::future::join_all;
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

/// The most bytes of a version that are read.
const MAX_VERSION: usize = 1024;

pub async fn examine(project: &Project, config: &Config) -> Result<Vec<Finding>> {
    let (launcher, _never_cancelled) = Launcher::new(Rc::new(Pool::new("doctor".into())));
    let git = tool(&launcher, "git", "--version", "to measure changes").await;
    let git = git.and_then(|said| check_git_version(&said).map(|()| said));
    let tmux = tool(&launcher, "tmux", "-V", "for --tmux").await;
    let mut findings = vec![
        Finding::of("git", git, true),
        Finding::of("tmux", tmux, false),
    ];
    findings.extend(providers(&launcher, project, config).await);
    Ok(findings)
}

async fn tool(launcher: &Launcher, name: &str, flag: &str, purpose: &str) -> Result<String> {
    let program = which::which(name).map_err(|_| anyhow!("not found; install it {purpose}"))?;
    version(launcher, &program, flag).await
}

async fn providers(launcher: &Launcher, project: &Project, config: &Config) -> Vec<Finding> {
    let providers = Registry::new(&project.root, declare(&config.providers), None);
    let default = providers.choose(config.provider.get().map(String::as_str));
    let examine = async |(name, has_version): (&str, bool)| {
        let mut found = match providers.locate(name) {
            // Any other program might take the flag for a task.
            Ok(program) if has_version => version(launcher, &program, "--version").await,
            found => found.map(|program| program.display().to_string()),
        };
        let is_default = default.as_deref() == Some(name);
        if is_default && let Ok(text) = &mut found {
            *text += ", the default provider";
        }
        let is_needed = is_default || config.providers.named(name).is_some();
        Finding::of(name, found, is_needed)
    };
    let mut findings = join_all(providers.all().map(examine)).await;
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
    let program = program.display().to_string();
    let job = Job {
        program: program.clone(),
        args: vec![flag.into()],
        dir: "/".into(),
        env: Vec::new(),
    };
    let limits = Limits {
        timeout: Some(Duration::from_secs(60)),
        silence: None,
    };
    let mut said = Vec::new();
    let read = |stream, bytes: &[u8]| {
        if stream == Stream::Out {
            said.extend(bytes);
            said.truncate(MAX_VERSION);
        }
        Ok(Next::More)
    };
    let exit = launcher.run(job, &[], limits, read).await?;
    ensure!(
        exit == Exit::Code(0),
        "`{program} {flag}` {exit}; install it again"
    );
    Ok(words::line(&String::from_utf8_lossy(&said), 80))
}
