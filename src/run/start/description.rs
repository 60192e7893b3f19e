//! The plain description of a new run, which the command line, the web view and evals all fill in.

use super::options::Options;
use crate::forge::Reference;
use crate::model::{Assignment, Overrides};
use crate::run::branch::BranchRequest;
use std::time::Duration;

/// All that the user asks of a new run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunDescription {
    /// The name or path of the playbook. Without one, the task picks the playbook.
    pub playbook: Option<String>,
    pub task: Option<String>,
    /// The issues to work on. Each issue gets a run of its own.
    pub issues: Vec<Reference>,
    /// The pull request whose review the run works on.
    pub pull_request: Option<Reference>,
    pub branch: BranchChoice,
    /// The id, or a part of the id, of a run whose agents' conversations this run continues.
    pub team_of: Option<String>,
    /// Only `flow watch` gives this.
    pub assignment: Option<Assignment>,
    pub options: Options,
}

/// Says whether a run works in the checkout or on a branch.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum BranchChoice {
    /// The configuration decides, unless the run needs a branch.
    #[default]
    Configured,
    Checkout,
    Branch(BranchRequest),
}

impl RunDescription {
    /// Returns the arguments that make another flow process start this run. If the description has
    /// a task, the caller must write the task to that process's standard input.
    pub fn arguments(&self, detach: bool) -> Vec<String> {
        // Every field is named here, so that a new one cannot be forgotten.
        let Self {
            playbook,
            task,
            issues,
            pull_request,
            branch,
            team_of,
            assignment,
            options:
                Options {
                    overrides,
                    inputs,
                    answers,
                    yes,
                    no_workers,
                },
        } = self;
        let Overrides {
            agents,
            provider,
            model,
            safe,
            parallel,
            budget,
            timeout_seconds,
            keep_team,
            publish,
            sandbox,
            workers,
        } = overrides;
        let switches = [
            ("--detach", detach),
            ("--task-file=-", task.is_some()),
            ("--no-branch", *branch == BranchChoice::Checkout),
            ("--branch", matches!(branch, BranchChoice::Branch(_))),
            ("--pr", *publish),
            ("--yes", *yes),
            ("--safe", *safe),
            ("--keep-team", *keep_team),
            ("--sandbox", *sandbox == Some(true)),
            ("--no-sandbox", *sandbox == Some(false)),
            ("--workers", workers.is_some()),
            ("--no-workers", *no_workers),
        ];
        let mut arguments = vec!["run".to_owned()];
        let given = switches.into_iter().filter(|(_, is_given)| *is_given);
        arguments.extend(given.map(|(switch, _)| switch.into()));
        if let BranchChoice::Branch(BranchRequest { name, start_at }) = branch {
            arguments.extend(flags("--branch-name", name));
            arguments.extend(flags("--start-at", start_at));
        }
        let timeout = timeout_seconds.map(Duration::from_secs_f64);
        arguments.extend(flags("--timeout", timeout.map(humantime::format_duration)));
        arguments.extend(flags("--agents", agents.iter().map(|all| all.join(","))));
        arguments.extend(flags("--issue", issues));
        arguments.extend(flags("--from-pr", pull_request));
        arguments.extend(flags("--team", team_of));
        let assignment = assignment.iter().map(|it| serde_json::json!(it));
        arguments.extend(flags("--assignment", assignment));
        arguments.extend(flags("--set", inputs));
        arguments.extend(flags("--answer", answers));
        arguments.extend(flags("--provider", provider));
        arguments.extend(flags("--model", model));
        arguments.extend(flags("-j", parallel));
        arguments.extend(flags("--budget", budget));
        arguments.extend(flags("--queue", workers));
        arguments.push("--".into());
        arguments.extend(playbook.clone());
        arguments
    }
}

/// Joins each value to the flag with `=`, so that no value can be taken for another flag.
fn flags(flag: &str, values: impl IntoIterator<Item: ToString>) -> impl Iterator<Item = String> {
    let values = values.into_iter();
    values.map(move |value| format!("{flag}={}", value.to_string()))
}
