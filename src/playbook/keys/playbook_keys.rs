use super::values::Expression;
use super::{InputKeys, RoleKeys, StepKeys};
use crate::config::{Format, LimitKeys, ProviderKeys, SandboxKeys, WorkspaceKeys};
use crate::document::{List, Named, table};

table! {
    PlaybookKeys {
        /// The version of the language. Default: 1.
        format: Format,
        /// One line for `flow list`.
        description: String,
        /// The playbook that this one changes.
        extends: String,
        /// The roles of the default team. Default: all.
        agents: List<String>,
        /// Show the blueprint and ask before anything runs.
        confirm: bool,
        /// Template for the report's conclusion.
        summary: String,
        /// Template for the commit message of a run on a branch.
        commit: String,
        /// Template for the body of its pull request.
        pull_request: String,
        /// Values given with `--set NAME=VALUE`.
        inputs: Named<InputKeys>,
        /// An expression over `inputs` that lists the repos which the run needs. Empty means all.
        repos: Expression,
        /// How `flow run "TASK"` picks this playbook.
        detect: DetectKeys,
        /// Limits of the run.
        limits: LimitKeys,
        /// Where writers work.
        workspace: WorkspaceKeys,
        /// Turns the sandbox on, or narrows it.
        sandbox: SandboxKeys,
        /// Agent programs, by name.
        providers: Named<ProviderKeys>,
        /// Who the agents are.
        roles: Named<RoleKeys>,
        /// What is to be done.
        steps: Named<StepKeys>,
    }
}

table! {
    DetectKeys {
        /// Words and phrases of the tasks that this playbook is for.
        keywords: List<String>,
    }
}
