//! The tables inside `config.toml`. The comments here are what editors show.

use super::repo_url::RepoUrl;
use crate::document::{List, Named, table};
use crate::model::{Count, Dollars, Keyword, Pattern, Problem, Scalar, Size};
use serde_json::Value as Json;
use std::time::Duration;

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
        /// Patterns of the JUnit XML files that the checks write.
        test_reports: List<Pattern>,
        /// Patterns of the files that belong to its tests, besides those with the usual names.
        test_files: List<Pattern>,
    }
}

table! {
    RepoKeys {
        /// Its folder, from the project's root.
        path: String,
        /// In place of `path`, where git can clone it. Only for runs on a branch.
        url: RepoUrl,
        /// What it is for.
        description: String,
        /// Its languages and tools.
        stack: List<String>,
        /// Commands that exit 0 when it is sound.
        checks: List<String>,
        /// Commands that bring its installed dependencies up to date with its manifests.
        install: List<String>,
        /// Patterns of the JUnit XML files that the checks write.
        test_reports: List<Pattern>,
        /// Patterns of the files that belong to its tests, besides those with the usual names.
        test_files: List<Pattern>,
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
    ForgeKeys {
        /// "gitea" for Gitea or Forgejo.
        kind: ForgeKind,
        /// Whether a follow-up replies to the comments that it was given. Default: true.
        reply: bool,
        /// A command for `sh` that prints an issue as JSON.
        issue: String,
        /// A command for `sh` that finds, opens or updates a pull request.
        pull_request: String,
        /// A command for `sh` that prints a pull request and its review as JSON.
        review: String,
        /// A command for `sh` that posts a comment on a pull request.
        comment: String,
        /// A command for `sh` that prints the log of a failed check.
        log: String,
    }
}

table! {
    WatchKeys {
        /// The playbook for each label, or "auto" to detect it. Default: `{ flow = "auto" }`.
        labels: Named<String>,
        /// The playbook for reviews, failed checks and conflicts. Default: `solo`.
        follow_up: String,
        /// US dollars in any 24 hours. Default: 50.
        budget: Dollars,
        /// Runs in any 24 hours. Default: 20.
        runs: Count<1>,
        /// Tickets in work plus open pull requests. Default: 5.
        open: Count<1>,
        /// Follow-ups in a row with no word from a person. Default: 3.
        rounds: Count<0>,
        /// The time between looks. Default: one minute.
        every: Duration,
    }
}

/// A forge that flow cannot tell from a remote's address.
#[derive(Clone, Copy, Debug)]
pub enum ForgeKind {
    Gitea,
}

impl Keyword for ForgeKind {
    const WHAT: &str = "kind of forge";
    const WORDS: &[(&str, Self)] = &[("gitea", Self::Gitea)];
}

table! {
    GitKeys {
        /// End each commit's message with `Signed-off-by`.
        signoff: bool,
        /// A template for the name of a new branch. Default: `flow/{{ run.slug }}`.
        branch_name: String,
    }
}

table! {
    PriceKeys {
        /// For a million tokens read.
        input: Dollars,
        /// For a million tokens read from a cache. Default: as `input`.
        cached: Dollars,
        /// For a million tokens written.
        output: Dollars,
    }
}

table! {
    LimitKeys {
        /// Steps at once. Default: 4.
        parallel: Count<1>,
        /// US dollars, which running agents share. No agent starts once they are spent.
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
        /// Put every run that writes on a branch of its own. Only in a configuration.
        branch: bool,
        /// Ignored files that a worktree gets a copy of, such as `.env`.
        copy: List<Copied>,
        /// Ignored folders that a worktree gets a link to, in place of a copy.
        link: List<Linked>,
        /// Ignored build folders that a worktree keeps between steps and runs. Default: the
        /// stack's.
        cache: List<Copied>,
        /// Commands to run in a new worktree.
        setup: List<String>,
        /// Files that may be committed although they look like a secret, a stray file or a big binary.
        allow: List<Pattern>,
    }
}

table! {
    MachineKeys {
        /// Agents and judges at once, over all runs. Default: 8 for branch runs, else no bound.
        max_agents: Count<1>,
        /// How long a worker may be silent before its attempt goes to another. Default: 30 seconds.
        worker_timeout: Duration,
    }
}

/// When a step gets a private worktree.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Isolation {
    #[default]
    Auto,
    Always,
    Never,
}

impl Keyword for Isolation {
    const WHAT: &str = "isolation";
    const WORDS: &[(&str, Self)] = &[
        ("auto", Self::Auto),
        ("always", Self::Always),
        ("never", Self::Never),
    ];
}

/// A pattern of ignored files that a worktree gets a copy of.
#[derive(Clone, Debug)]
pub struct Copied(pub String);

/// A pattern of ignored files that a worktree gets a link to. It may begin with `../`.
#[derive(Clone, Debug)]
pub struct Linked(pub String);

impl Scalar for Copied {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        Pattern::from_json(value).map(|pattern| Self(pattern.0))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}

impl Scalar for Linked {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let path = String::from_json(value)?;
        let (up, below) = path
            .strip_prefix("../")
            .map_or(("", path.as_str()), |sibling| ("../", sibling));
        Pattern::from_json(&below.into()).map(|pattern| Self(format!("{up}{}", pattern.0)))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}
