//! `config.toml`, the project's over the user's. A playbook may hold some of the same tables.

use super::Project;
use super::values::{Copied, EnvName, Format, Isolation, Linked};
use crate::document::{self, Diagnostics, Key, List, Named, Read, Value, table};
use crate::model::{
    BuiltInProvider, Count, DeclaredProvider, Dollars, Price, Problem, ProviderKind, Size, Source,
};
use anyhow::Result;
use std::time::Duration;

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
        /// Limits of every run.
        limits: LimitKeys,
        /// Where writers work.
        workspace: WorkspaceKeys,
    }
}

table! {
    ProjectKeys {
        /// The project's name. Default: its folder's.
        name: String,
        /// Its languages and tools.
        stack: List<String>,
        /// Commands that exit 0 when the project is sound.
        checks: List<String>,
        /// Commands that bring its installed dependencies up to date with its manifests.
        install: List<String>,
    }
}

table! {
    RepoKeys {
        /// Its folder, from the project's root.
        path: String,
        /// What it is for.
        description: String,
        /// Its languages and tools.
        stack: List<String>,
        /// Commands that exit 0 when it is sound.
        checks: List<String>,
        /// Commands that bring its installed dependencies up to date with its manifests.
        install: List<String>,
    }
}

table! {
    PackKeys {
        /// Any URL or path that git takes.
        url: String,
        /// A tag, branch or commit. Default: the repo's default branch.
        rev: String,
    }
}

table! {
    PriceKeys {
        /// For a million tokens read.
        input: Dollars,
        /// For a million tokens written.
        output: Dollars,
    }
}

table! {
    ProviderKeys {
        /// How flow talks to the program. Default: `command`.
        kind: ProviderKind,
        /// The program and its arguments.
        command: List<String>,
        /// Extra environment for the program.
        env: Named<String>,
        /// The program's own models for `opus`, `sonnet` and `haiku`.
        models: Named<String>,
    }
}

table! {
    LimitKeys {
        /// Steps at once. Default: 4.
        parallel: Count<1>,
        /// US dollars. No agent starts once they are spent.
        budget: Dollars,
        /// Working time of the whole run.
        timeout: Duration,
        /// With less memory available, one agent runs at a time. Default: 4 GiB.
        safe_below: Size,
        /// With less memory available, a run with agents does not start. Default: 2 GiB.
        abort_below: Size,
        /// Instances and added tasks in one run. Default: 1000.
        max_tasks: Count<1>,
    }
}

table! {
    WorkspaceKeys {
        /// When a step gets a private worktree. Default: `auto`.
        isolation: Isolation,
        /// Ignored files that a worktree gets a copy of, such as `.env`.
        copy: List<Copied>,
        /// Ignored folders that a worktree gets a link to, in place of a copy.
        link: List<Linked>,
        /// Ignored build folders that a worktree keeps between steps and runs. Default: the stack's.
        cache: List<Copied>,
        /// Commands to run in a new worktree.
        setup: List<String>,
    }
}

impl Config {
    pub fn load(project: &Project) -> Result<Self> {
        let mut diagnostics = Diagnostics::default();
        let config = Self::check(project, &mut diagnostics)?;
        diagnostics.into_result(Some(config))
    }

    pub fn check(project: &Project, diagnostics: &mut Diagnostics) -> Result<Self> {
        let files = project
            .user
            .iter()
            .map(|user| user.join("config.toml"))
            .chain([project.config_file()]);
        let mut merged: Option<Value> = None;
        for path in files.filter(|path| path.exists()) {
            let source = Source::new(&path, &project.cwd, document::read_text(&path)?);
            let parsed = document::parse(&source, diagnostics)
                .filter(|value| Format::allows(value, diagnostics));
            match (&mut merged, parsed) {
                (Some(merged), Some(value)) => merged.merge(value),
                (None, value) => merged = value,
                (Some(_), None) => {}
            }
        }
        // What cannot be read is in the diagnostics.
        let config: Self = merged
            .and_then(|value| Read::read(&value, diagnostics))
            .unwrap_or_default();
        ProviderKeys::check_all(&config.providers, diagnostics);
        for (name, repo) in config
            .repos
            .entries()
            .filter(|(_, repo)| !repo.path.is_set() && !repo.has_unknown_key)
        {
            diagnostics.error(
                &repo.span,
                Problem::new(format!("repo `{name}` has no path"))
                    .help(format!("add `path = \"../{name}\"`")),
            );
        }
        for (name, pack) in config.packs.entries() {
            let problem = match super::check_name(name) {
                Err(problem) => problem,
                _ if pack.span.source.path != project.config_file() => {
                    Problem::new("a pack belongs to a project").help("add it there with `flow add`")
                }
                _ if !pack.url.is_set() && !pack.has_unknown_key => {
                    Problem::new(format!("pack `{name}` has no url")).help("add `url = \"…\"`")
                }
                _ => continue,
            };
            diagnostics.error(&pack.span, problem);
        }
        for (model, price) in config
            .prices
            .entries()
            .filter(|(_, price)| !price.input.is_set() || !price.output.is_set())
        {
            diagnostics.error(
                &price.span,
                Problem::new(format!("the price of `{model}` is not whole"))
                    .help("give both `input` and `output`"),
            );
        }
        Ok(config)
    }

    pub fn price(&self, model: &str) -> Option<Price> {
        let keys = self.prices.named(model)?;
        Some(Price {
            input: keys.input.get()?.0,
            output: keys.output.get()?.0,
        })
    }
}

impl ProviderKeys {
    pub fn check_all(providers: &Key<Named<Self>>, diagnostics: &mut Diagnostics) {
        for (name, provider) in providers.entries() {
            let needs_command = BuiltInProvider::named(name).is_none()
                && provider
                    .kind
                    .get()
                    .is_none_or(|kind| kind.program().is_none());
            if provider.command.items().is_empty() && (needs_command || provider.command.is_set()) {
                let problem = Problem::new(format!("provider `{name}` has no command"));
                diagnostics.error(
                    &provider.span,
                    problem.help("add `command = [\"program\", \"argument\"]`"),
                );
            }
            EnvName::check_all(&provider.env, diagnostics);
        }
    }
}

pub fn declare(
    providers: &Key<Named<ProviderKeys>>,
) -> impl Iterator<Item = (String, DeclaredProvider)> {
    let pairs = |named: &Key<Named<String>>| {
        named
            .entries()
            .map(|(name, value)| (name.clone(), value.value.clone()))
            .collect()
    };
    providers.entries().map(move |(name, keys)| {
        let command = keys.command.values().unwrap_or_default();
        (
            name.clone(),
            DeclaredProvider {
                kind: keys.kind.get().copied(),
                command,
                env: pairs(&keys.env),
                models: pairs(&keys.models),
            },
        )
    })
}
