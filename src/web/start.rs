//! The form that starts a run.

use super::command;
use super::site::{Site, Wanted};
use crate::config::{Config, Project};
use crate::model::Problem;
use crate::playbook::{self, Library};
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::path::PathBuf;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Form {
    /// With none, the task picks it.
    playbook: Option<String>,
    #[serde(default)]
    task: String,
    issue: Option<String>,
    #[serde(default)]
    inputs: IndexMap<String, String>,
    place: Place,
    branch_name: Option<String>,
}

/// Where the work ends up.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Place {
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

/// Gives the run's id. The run is detached.
pub fn start(site: &Site, wanted: &Wanted, form: Form) -> Result<Json> {
    let project = site.project(wanted)?;
    if let Some(name) = &form.playbook {
        ensure_known(&Library::new(&project)?, name)?;
    }
    let place = match form.place {
        Place::Checkout => "--no-branch",
        Place::Branch => "--branch",
        Place::PullRequest => "--pr",
    };
    let mut flags = vec!["--detach".to_owned(), place.into()];
    flags.extend((!form.task.trim().is_empty()).then(|| "--task-file=-".into()));
    flags.extend(form.issue.map(|issue| format!("--issue={issue}")));
    flags.extend(form.branch_name.map(|name| format!("--branch-name={name}")));
    let inputs = form.inputs.iter();
    flags.extend(inputs.map(|(name, value)| format!("--set={name}={value}")));
    let playbook = form.playbook.as_deref();
    Ok(command::flow(
        &project.root,
        "run",
        &flags,
        playbook.as_slice(),
        &form.task,
    )?
    .into())
}

/// The command line would take a path too.
fn ensure_known(library: &Library, name: &str) -> Result<()> {
    let playbooks = library.playbooks();
    let names = || playbooks.iter().map(|(name, _)| name.as_str());
    ensure!(
        names().any(|known| known == name),
        Problem::unknown("playbook", name, names())
    );
    Ok(())
}
