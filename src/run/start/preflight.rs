//! Refuses a run that could not get far, before any agent is paid.

use super::agent_programs::{check_in_sandbox, check_own_sandbox};
use crate::config::Project;
use crate::model::{Problem, RepoId, Sandbox};
use crate::provider::provider_name;
use crate::resolve::{Resolver, Row, check_contests, is_ruled_out, writers_in_checkout};
use crate::run::Failed;
use crate::run::drive::memory;
use crate::run::runtime::with_launcher;
use crate::run::workers::WorkerSummary;
use crate::sandbox::{Bubblewrap, package_obstacles};
use anyhow::{Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use indexmap::{IndexMap, IndexSet};

/// What the user is told about a run that has passed its checks.
#[derive(Default)]
pub struct Preflight {
    /// The free memory in bytes, which is only measured for a run with agents.
    pub free_memory: Option<u64>,
    /// The steps whose agents will edit the user's own files.
    pub in_checkout: Vec<String>,
    /// The uncommitted paths of the checkout, which a run on a branch does not get.
    pub left_behind: Vec<String>,
    /// Names the remote's branch, if the run starts from there because the user's is behind.
    pub newer_start: Option<String>,
    pub workers: Option<WorkerSummary>,
    pub warnings: Vec<String>,
}

impl Preflight {
    /// `rows` are the steps that are still to do.
    pub fn check(resolver: Resolver, rows: &[&Row]) -> Result<Self> {
        let state = resolver.state;
        let providers = &resolver.definition.providers;
        let workers = WorkerSummary::check(state)?;
        if let Some(provider) = state
            .settings
            .overrides
            .provider
            .as_ref()
            .filter(|_| workers.is_none())
        {
            providers.check_declared(provider)?;
        }
        check_contests(resolver, rows)?;
        let with_agents: Vec<&Row> = rows
            .iter()
            .copied()
            .filter(|row| row.asks_agents && !row.is_remote)
            .collect();
        let mut checked = IndexSet::new();
        for agent in with_agents.iter().flat_map(|row| &row.agents) {
            if checked.insert(&agent.provider) {
                providers.check_installed(provider_name(agent)?)?;
            }
        }
        match &state.settings.sandbox {
            Some(sandbox) => check_sandbox(resolver, sandbox, &with_agents)?,
            None => check_own_sandboxes(resolver, checked.into_iter().flatten())?,
        }
        let mut warnings = find_check_programs(resolver, rows)?;
        warnings.extend(check_mirrors(resolver, rows)?);

        let needs_memory = !with_agents.is_empty() && !state.header.rehearsal;
        let free_memory = needs_memory.then(memory::available).flatten();
        let needed = state.settings.limits.abort_below;
        if let Some(free) = free_memory.filter(|&free| free < needed) {
            bail!(Failed(anyhow!(
                "only {} of memory is free, and agents need {}; \
                 free some, or lower `abort_below` under [limits] in .flow/config.toml",
                ByteSize(free),
                ByteSize(needed),
            )));
        }
        Ok(Self {
            free_memory,
            in_checkout: writers_in_checkout(resolver, &with_agents),
            left_behind: Vec::new(),
            newer_start: None,
            workers,
            warnings,
        })
    }
}

fn check_own_sandboxes<'a>(
    resolver: Resolver,
    names: impl Iterator<Item = &'a String>,
) -> Result<()> {
    let providers = &resolver.definition.providers;
    for name in names.filter(|name| providers.abilities(name).own_sandbox) {
        let project = Project::here()?.another(&resolver.state.header.project.root);
        with_launcher(async |launcher| {
            check_own_sandbox(providers, name, &project, launcher).await
        })?;
    }
    Ok(())
}

fn check_sandbox(resolver: Resolver, sandbox: &Sandbox, rows: &[&Row]) -> Result<()> {
    let definition = resolver.definition;
    let bubblewrap = Bubblewrap::find()?;
    let mut names = IndexSet::new();
    for agent in rows.iter().flat_map(|row| &row.agents) {
        names.extend(&agent.provider);
        names.extend(agent.fallback.iter().map(|candidate| &candidate.provider));
    }
    for name in names {
        let is_playbooks = definition.config.providers.named(name).is_none();
        ensure!(
            !(is_playbooks && definition.providers.widens_sandbox(name)),
            Problem::new(format!(
                "the playbook's provider `{name}` names a host or a folder of its own, \
                 and a playbook cannot widen the sandbox"
            ))
            .help("if you trust it, move the provider to your configuration")
        );
        check_in_sandbox(&definition.providers, name, sandbox, &bubblewrap)?;
    }
    Ok(())
}

/// Refuses a run whose package managers are sure to miss the user's mirror in the sandbox, and
/// warns of those that may.
fn check_mirrors(resolver: Resolver, rows: &[&Row]) -> Result<IndexSet<String>> {
    let mut warnings = IndexSet::new();
    let Some(sandbox) = &resolver.state.settings.sandbox else {
        return Ok(warnings);
    };
    let local = rows.iter().filter(|row| !row.is_remote);
    let repos: IndexSet<&RepoId> = local.map(|row| &row.spec.terms.repo).collect();
    for repo in repos {
        for obstacle in package_obstacles(sandbox, resolver.facts(repo)) {
            ensure!(!obstacle.is_certain, Problem::new(obstacle.text));
            warnings.insert(obstacle.text);
        }
    }
    Ok(warnings)
}

/// Refuses checks whose programs are sure to be missing, and warns of those that may be.
fn find_check_programs(resolver: Resolver, rows: &[&Row]) -> Result<Vec<String>> {
    let mut by_repo: IndexMap<&RepoId, Vec<&Row>> = IndexMap::new();
    for row in rows
        .iter()
        .filter(|row| row.spec.terms.checks && !is_ruled_out(resolver, row))
    {
        by_repo.entry(&row.spec.terms.repo).or_default().push(row);
    }
    let has_setup = !resolver.definition.worktree_settings().setup.is_empty();
    let mut warnings = Vec::new();
    for (repo, rows) in by_repo {
        let place = repo
            .name()
            .map(|repo| format!("in the repo `{repo}`, "))
            .unwrap_or_default();
        for missing in crate::config::missing_programs(resolver.facts(repo), has_setup) {
            let is_certain =
                missing.is_certain && !rows.iter().all(|row| row.may_find_more_programs());
            ensure!(
                !is_certain,
                Problem::new(format!("{place}{missing}")).help(missing.help())
            );
            warnings.push(format!(
                "{place}{missing}; unless the run brings it, {}",
                missing.help()
            ));
        }
    }
    Ok(warnings)
}
