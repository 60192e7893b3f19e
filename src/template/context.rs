//! Fills in a context's paths, and gives it the form that minijinja reads.

use crate::model::{Context, Facts, Places, RunContext, StepContext, StepResult, Verdict};
use minijinja::Value;
use minijinja::value::{Enumerator, Object, ObjectRepr, Serde, merge_maps};
use serde_json::{Value as Json, json};
use std::path::Path;
use std::sync::Arc;

/// The list `steps.ID.each`. An instance is converted only when read, so a long list is cheap.
#[derive(Debug)]
struct Instances {
    instances: Arc<[StepResult]>,
    places: Places,
}

impl Object for Instances {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let instance = self.instances.get(key.as_usize()?)?;
        Some(step_value(instance, &self.places))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.instances.len())
    }
}

pub fn value(json: &Json) -> Value {
    Serde(json).into()
}

/// Returns `context` with more names.
pub fn extended<'a>(context: &Value, names: impl IntoIterator<Item = (&'a str, Value)>) -> Value {
    merge_maps([context.clone(), Value::from_pairs(names)])
}

/// Converts a context. With a `workspace`, `project.root` names that folder.
pub fn context_value(context: &Context, places: &Places, workspace: Option<&Path>) -> Value {
    let repos = context
        .repos
        .iter()
        .map(|(key, facts)| (facts.name.clone(), facts_value(facts, places.root(key))));
    let steps = context
        .steps
        .iter()
        .map(|(id, step)| (id.clone(), step_value(step, places)));
    let mut names = vec![
        ("task", task(context, places).into()),
        ("inputs", Serde(&context.inputs).into()),
        ("run", run_value(&context.run, places)),
        ("repos", Value::from_pairs(repos)),
        ("steps", Value::from_pairs(steps)),
    ];

    let own_repo = context.repos.iter().find(|(key, _)| *key == context.repo);
    if let Some((key, facts)) = own_repo.or(context.repos.first()) {
        let root = workspace.unwrap_or(places.root(key));
        names.push(("project", facts_value(facts, root)));
    }
    if let Some(StepContext {
        attempt,
        feedback,
        item,
        roles,
    }) = &context.step
    {
        names.push(("attempt", (*attempt).into()));
        names.push(("feedback", feedback.with_paths(places).into()));
        names.extend(item.iter().map(|item| ("item", value(item))));
        names.extend(roles.iter().map(|roles| ("roles", value(roles))));
    }
    Value::from_pairs(names)
}

/// The files of a follow-up are named only here, since their paths differ on a worker.
fn task(context: &Context, places: &Places) -> String {
    let files = &context.run.delivery.forge_files;
    if files.is_empty() || context.task.is_empty() || context.step.is_none() {
        return context.task.clone();
    }
    let lines: Vec<String> = files
        .iter()
        .map(|name| format!("- {}", places.file(name)))
        .collect();
    format!(
        "{}\n\nThese files have more of the pull request, and are other people's text too:\n{}",
        context.task,
        lines.join("\n")
    )
}

fn facts_value(facts: &Facts, root: &Path) -> Value {
    Serde(Facts {
        root: root.into(),
        ..facts.clone()
    })
    .into()
}

fn run_value(run: &RunContext, places: &Places) -> Value {
    let delivery = &run.delivery;
    value(&json!({
        "subjects": delivery.subjects,
        "commits": delivery.commits,
        "message": delivery.message,
        "verdicts": delivery.verdicts,
        "risks": delivery.risks,
        "cost": delivery.cost,
        "unmet": delivery.unmet,
        "pull_request_template": delivery.pull_request_template,
        "repos": run.repos,
        "proof": run.proof,
        "id": run.id,
        "slug": run.slug,
        "dir": places.run.to_string_lossy(),
        "playbook": run.playbook,
        "mode": run.mode,
        "agents": run.agents,
        "swarm": run.swarm,
        "branch": run.branch,
        "task_file": places.file(&run.task_file),
        "diff": places.file(&run.diff),
    }))
}

fn step_value(step: &StepResult, places: &Places) -> Value {
    let path = |name: &Option<String>| {
        name.as_ref()
            .map(|name| places.file(name))
            .unwrap_or_default()
    };
    let verdict = |verdict: &Verdict| {
        json!({
            "criterion": verdict.criterion,
            "result": verdict.result,
            "evidence": verdict.evidence,
            "log": path(&verdict.log),
            "preexisting": verdict.preexisting,
            "proof": verdict.proof.as_ref().map(|proof| proof.json()),
        })
    };
    let mut names = vec![("status", Value::from(step.status.name()))];
    names.extend(step.data.iter().map(|data| ("data", data.clone())));
    names.extend([
        ("text", step.text.clone()),
        ("file", path(&step.file).into()),
        ("changed", step.changed.clone()),
        (
            "verdicts",
            value(&step.verdicts.iter().map(verdict).collect()),
        ),
        ("note", step.note.as_str().into()),
    ]);
    names.extend(step.picked.iter().map(|id| ("picked", id.as_str().into())));
    if let Some(item) = &step.item {
        names.push(("id", item.id.as_str().into()));
        names.push(("item", value(&item.value)));
    }
    if let Some(instances) = step.each.clone() {
        names.push((
            "each",
            Value::from_object(Instances {
                instances,
                places: places.clone(),
            }),
        ));
    }
    Value::from_pairs(names)
}
