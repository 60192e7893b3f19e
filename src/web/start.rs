//! The form that starts a run.

use super::command;
use super::site::{Selector, Site};
use crate::config::{Config, Project};
use crate::forge::Reference;
use crate::model::Problem;
use crate::playbook::{self, Library};
use crate::run::{BranchChoice, BranchRequest, RunDescription};
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::path::PathBuf;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    /// If this is `None`, the playbook is picked from the task.
    playbook: Option<String>,
    #[serde(default)]
    task: String,
    issue: Option<String>,
    #[serde(default)]
    inputs: IndexMap<String, String>,
    place: WorkTarget,
    branch_name: Option<String>,
}

/// Where the work ends up.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum WorkTarget {
    Checkout,
    Branch,
    PullRequest,
}

pub fn playbooks(project: &Project) -> Result<Json> {
    let library = Library::new(project)?;
    let describe = |(name, path): (String, PathBuf)| json!({ "name": name, "description": library.description(&path) });
    Ok(json!({
        "playbooks": library.playbooks().into_iter().map(describe).collect::<Json>(),
        "is_repo": crate::git::is_repo(&project.root),
    }))
}

pub fn inputs(project: &Project, name: &str) -> Result<Json> {
    let library = Library::new(project)?;
    ensure_known(&library, name)?;
    let plan = playbook::load(&library, &Config::load(project)?, &library.named(name)?)?.plan;
    let inputs = plan.keys.inputs.entries().map(|(name, input)| {
        json!({
            "name": name,
            "description": input.description.get(),
            "default": input.default.get(),
            "choices": input.choice_names(),
        })
    });
    Ok(json!({ "inputs": inputs.collect::<Json>(), "uses_task": plan.uses_task }))
}

/// Starts a detached run, and gives its id.
pub fn start(site: &Site, selector: &Selector, form: Form) -> Result<Json> {
    let project = site.project(selector)?;
    if let Some(name) = &form.playbook {
        ensure_known(&Library::new(&project)?, name)?;
    }
    let branch = match form.place {
        WorkTarget::Checkout => {
            ensure!(
                form.branch_name.is_none(),
                "a run in the checkout has no branch to name"
            );
            BranchChoice::Checkout
        }
        WorkTarget::Branch | WorkTarget::PullRequest => BranchChoice::Branch(BranchRequest {
            name: form.branch_name,
            start_at: None,
        }),
    };
    let issue = form
        .issue
        .map(|issue| issue.parse::<Reference>())
        .transpose();
    let mut description = RunDescription {
        playbook: form.playbook,
        task: Some(form.task.clone()).filter(|task| !task.trim().is_empty()),
        issues: Vec::from_iter(issue.context("the issue is not valid")?),
        branch,
        ..RunDescription::default()
    };
    let inputs = form.inputs.iter();
    description.options.inputs = inputs
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    description.options.overrides.publish = matches!(form.place, WorkTarget::PullRequest);
    Ok(command::flow(&project.root, &description.arguments(true), &form.task)?.into())
}

/// Fails unless the library has a playbook of this name, since `flow run` would also take a path.
fn ensure_known(library: &Library, name: &str) -> Result<()> {
    let playbooks = library.playbooks();
    let names = || playbooks.iter().map(|(name, _)| name.as_str());
    ensure!(
        names().any(|known| known == name),
        Problem::unknown("playbook", name, names())
    );
    Ok(())
}
