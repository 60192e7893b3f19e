//! Reads the project's `config.toml` over the user's. A playbook may hold some of the same tables.

use super::keys::{
    ForgeKeys, GitKeys, LimitKeys, MachineKeys, PackKeys, PriceKeys, ProjectKeys, RepoKeys,
    WatchKeys, WorkspaceKeys,
};
use super::{Format, Project, ProviderKeys, RepoUrl, SandboxKeys, check_name};
use crate::document::{self, Diagnostics, Named, Read, Value, table};
use crate::model::{Price, Problem, Source};
use anyhow::Result;
use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

const DEFAULT_WORKER_TIMEOUT: Duration = Duration::from_secs(30);
/// A worker sends at most one heartbeat a second.
const LEAST_WORKER_TIMEOUT: Duration = Duration::from_secs(3);

table! {
    Config {
        /// The version of this file's format.
        format: Format,
        /// The provider of roles that name none.
        provider: String,
        /// Agent programs, by name.
        providers: Named<ProviderKeys>,
        /// What flow would otherwise discover.
        project: ProjectKeys,
        /// Other repos that steps may work in, by name.
        repos: Named<RepoKeys>,
        /// Git repos of playbooks, by name. `flow add` writes these.
        packs: Named<PackKeys>,
        /// US dollars for a million tokens, by model. For providers that report no cost.
        prices: Named<PriceKeys>,
        /// A command for `sh` to run when a question opens or the run ends.
        notify: String,
        /// How to reach a forge other than GitHub and GitLab.
        forge: ForgeKeys,
        /// What `flow watch` takes on, and its limits.
        watch: WatchKeys,
        /// The repo's rules for commits and branches.
        git: GitKeys,
        /// Limits of every run.
        limits: LimitKeys,
        /// Limits of all runs together. Only in your own configuration.
        machine: MachineKeys,
        /// Where writers work.
        workspace: WorkspaceKeys,
        /// What agents, checks and commands can reach.
        sandbox: SandboxKeys,
    }
}

impl Config {
    /// Reads the user's own file alone, whatever project flow was started in.
    pub fn of_user(project: &Project) -> Result<Self> {
        let mut diagnostics = Diagnostics::default();
        let config = Self::of_files(project, project.users_config_file(), &mut diagnostics)?;
        diagnostics.into_result(Some(config))
    }

    /// Reads the project's file alone. It leaves mistakes for [`Self::load`] to report, since a
    /// table may be complete only together with the user's.
    pub fn of_project(project: &Project) -> Result<Self> {
        Self::of_files(
            project,
            [project.config_file()],
            &mut Diagnostics::default(),
        )
    }

    pub fn load(project: &Project) -> Result<Self> {
        let mut diagnostics = Diagnostics::default();
        let config = Self::check(project, &mut diagnostics)?;
        diagnostics.into_result(Some(config))
    }

    pub fn check(project: &Project, diagnostics: &mut Diagnostics) -> Result<Self> {
        let users = project.users_config_file().into_iter();
        Self::of_files(project, users.chain([project.config_file()]), diagnostics)
    }

    fn of_files(
        project: &Project,
        files: impl IntoIterator<Item = PathBuf>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self> {
        // What cannot be read is in the diagnostics.
        let config: Self = Self::merged(project, files, diagnostics)?
            .and_then(|value| Read::read(&value, diagnostics))
            .unwrap_or_default();
        ProviderKeys::check_all(&config.providers, diagnostics);
        config.check_repos(diagnostics);
        config.check_packs(project, diagnostics);
        config.check_prices(diagnostics);
        Ok(config)
    }

    /// Reads the user's `[sandbox]` and the project's apart, since the latter may only narrow the
    /// former.
    pub fn sandbox_tables(project: &Project) -> Result<[Option<SandboxKeys>; 2]> {
        let read = |path: Option<PathBuf>| {
            let Some(path) = path.filter(|path| path.exists()) else {
                return Ok(None);
            };
            let mut diagnostics = Diagnostics::default();
            let source = Source::new(&path, &project.cwd, document::read_text(&path)?);
            let file = Format::parse(&source, &mut diagnostics);
            let entry = file.as_ref().and_then(|file| file.table()?.get("sandbox"));
            let keys = entry.and_then(|entry| Read::read(&entry.value, &mut diagnostics));
            diagnostics.into_result(Some(keys))
        };
        let users = project.users_config_file();
        Ok([read(users)?, read(Some(project.config_file()))?])
    }

    /// Lays each file over those before it. It gives `None` if none of them exists.
    fn merged(
        project: &Project,
        files: impl IntoIterator<Item = PathBuf>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<Value>> {
        let mut merged: Option<Value> = None;
        for path in files.into_iter().filter(|path| path.exists()) {
            let source = Source::new(&path, &project.cwd, document::read_text(&path)?);
            let Some(file) = Format::parse(&source, diagnostics) else {
                continue;
            };
            if path == project.config_file() {
                Self::refuse_machine(&file, diagnostics);
            }
            match &mut merged {
                Some(merged) => merged.merge(file),
                None => merged = Some(file),
            }
        }
        Ok(merged)
    }

    fn refuse_machine(projects: &Value, diagnostics: &mut Diagnostics) {
        if let Some(machine) = projects.table().and_then(|table| table.get("machine")) {
            let problem = Problem::new("a project cannot set `machine`, which is for all of them");
            let help = "move it to your own configuration, such as ~/.config/flow/config.toml";
            diagnostics.error(&machine.key, problem.help(help));
        }
    }

    fn check_repos(&self, diagnostics: &mut Diagnostics) {
        for (name, repo) in self.repos.entries() {
            if repo.path.is_set() && repo.url.is_set() {
                let problem = Problem::new(format!("repo `{name}` has both a path and a url"));
                diagnostics.error(&repo.span, problem.help("remove one of them"));
            } else if !repo.path.is_set() && !repo.url.is_set() && !repo.has_unknown_key {
                let problem = Problem::new(format!("repo `{name}` has no path or url"));
                let help = format!("add `path = \"../{name}\"`, or `url = \"…\"`");
                diagnostics.error(&repo.span, problem.help(help));
            }
        }
        // Two repos with the same url would commit to the same branch of one clone.
        let mut names = HashMap::new();
        for (name, repo) in self.repos.entries() {
            let url = repo.url.get();
            if let Some(first) = url.and_then(|url| names.insert(url.to_string(), name)) {
                let problem = Problem::new(format!("repo `{name}` has the url of `{first}`"));
                diagnostics.error(&repo.span, problem.help("remove one of them"));
            }
        }
    }

    /// Gives the name and url of each repo that flow clones.
    pub fn repo_urls(&self) -> Vec<(&str, &RepoUrl)> {
        let repos = self.repos.entries();
        repos
            .filter_map(|(name, repo)| Some((name.as_str(), repo.url.get()?)))
            .collect()
    }

    fn check_packs(&self, project: &Project, diagnostics: &mut Diagnostics) {
        for (name, pack) in self.packs.entries() {
            if let Err(problem) = check_name(name) {
                diagnostics.error(&pack.span, problem);
            } else if pack.span.source.path != project.config_file() {
                let problem = Problem::new("a pack belongs to a project");
                diagnostics.error(&pack.span, problem.help("add it there with `flow add`"));
            } else if !pack.url.is_set() && !pack.has_unknown_key {
                let problem = Problem::new(format!("pack `{name}` has no url"));
                diagnostics.error(&pack.span, problem.help("add `url = \"…\"`"));
            }
        }
    }

    fn check_prices(&self, diagnostics: &mut Diagnostics) {
        for (model, price) in self.prices.entries() {
            if !price.input.is_set() || !price.output.is_set() {
                let problem = Problem::new(format!("the price of `{model}` is not whole"));
                diagnostics.error(&price.span, problem.help("give both `input` and `output`"));
            }
        }
    }

    pub fn worker_timeout(&self) -> Duration {
        let given = self
            .machine
            .get()
            .and_then(|machine| machine.worker_timeout.get());
        given.map_or(DEFAULT_WORKER_TIMEOUT, |&timeout| {
            timeout.max(LEAST_WORKER_TIMEOUT)
        })
    }

    pub fn max_agents(&self) -> Option<usize> {
        Some(self.machine.get()?.max_agents.get()?.0 as usize)
    }

    pub fn price(&self, model: &str) -> Option<Price> {
        let keys = self.prices.named(model)?;
        Some(Price {
            input: keys.input.get()?.0,
            cached: keys.cached.or(&keys.input).get()?.0,
            output: keys.output.get()?.0,
        })
    }
}
