//! A task that a member of a swarm adds while it works.

use super::{spec, tasks};
use crate::engine::{State, Step};
use crate::model::{Added, Event, Item, Problem, Task, check_step_count};
use crate::resolve::Resolver;
use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;

pub struct AddedTask {
    pub id: String,
    /// `None` if the member has already added the task, as it may have before a crash.
    pub event: Option<Event>,
}

/// The id of the step that a member calls `name`, which may be an item's id or the name of a step
/// in the member's own playbook.
pub fn full_id(state: &State, member: Step, name: &str) -> String {
    let group = state[group_of(state, member)].id();
    let prefix = group.rfind('/').map_or("", |slash| &group[..=slash]);
    let candidates = [format!("{group}[{name}]"), format!("{prefix}{name}")];
    candidates
        .into_iter()
        .find(|id| state.find(id).is_some())
        .unwrap_or_else(|| name.into())
}

pub fn added_task(resolver: Resolver, member: Step, mut value: Json) -> Result<AddedTask> {
    let state = resolver.state;
    let group = group_of(state, member);
    let adder = &state[member];
    let prompt = value["prompt"]
        .as_str()
        .filter(|prompt| !prompt.trim().is_empty());
    let prompt = prompt.context("the task needs a `prompt`")?;
    if let Some(twin) = twin(state, member, prompt) {
        return Ok(AddedTask {
            id: state[twin].id().into(),
            event: None,
        });
    }
    ensure!(
        state.task_count < state.settings.limits.max_tasks,
        "the run has as many tasks as `max_tasks` allows"
    );
    check_step_count(state.step_count() + 1)?;

    let fan_out = resolver.instance(group)?;
    fill_in_defaults(state, member, &mut value);
    let task = Task::read(&value, 1)?;
    let mut roles = fan_out.keys().offered_roles();
    roles.extend(adder.terms().role.as_deref());
    task.check_role(&roles)?;
    if let Some(repo) = &task.repo {
        tasks::check_known_repo(resolver, repo)?;
    }
    let may_edit = adder.terms().scope().is_some();
    ensure!(
        may_edit || task.edit.as_ref().is_none_or(Vec::is_empty),
        "you cannot edit, so neither can a task that you add; leave out `edit`"
    );

    let needs = needs(state, member, &task)?;
    let added = Added {
        by: adder.id().into(),
        may_edit,
    };
    let item = Item {
        id: task.id.clone(),
        value,
        added: Some(added),
    };
    let mut spec = spec::of(resolver, &fan_out.for_item(task, item), needs);
    ensure!(
        state.find(&spec.id).is_none(),
        "there is a task `{}` already; give another `id`",
        spec.id
    );
    let scopes = spec.terms.scope().zip(adder.terms().scope());
    let overlaps = spec.terms.repo == adder.terms().repo
        && scopes.is_some_and(|(ours, theirs)| ours.may_overlap(theirs));
    if overlaps && !spec.needs.iter().any(|need| need == adder.id()) {
        spec.needs.push(adder.id().into());
    }
    Ok(AddedTask {
        id: spec.id.clone(),
        event: Some(Event::Added {
            step: state[group].id().into(),
            task: Box::new(spec),
        }),
    })
}

/// The step whose children a member's added tasks are.
fn group_of(state: &State, member: Step) -> Step {
    let node = &state[member];
    node.parent
        .filter(|_| node.spec.item.is_some())
        .unwrap_or(member)
}

/// The task with the same prompt that the member has already added.
fn twin(state: &State, member: Step, prompt: &str) -> Option<Step> {
    let is_twin = |item: &Item| {
        item.added
            .as_ref()
            .is_some_and(|added| added.by == state[member].id())
            && item.value["prompt"] == prompt
    };
    let mut siblings = state[group_of(state, member)].children.iter().copied();
    siblings.find(|&sibling| state[sibling].spec.item.as_deref().is_some_and(is_twin))
}

fn fill_in_defaults(state: &State, member: Step, value: &mut Json) {
    if value["id"].is_null() {
        let group = state[group_of(state, member)].id();
        let mut ids = (1..).map(|number| format!("added-{number}"));
        value["id"] = ids
            .find(|id| state.find(&format!("{group}[{id}]")).is_none())
            .into();
    }
    let terms = state[member].terms();
    for (key, own) in [("role", terms.role.as_deref()), ("repo", terms.repo.name())] {
        if value[key].is_null() && own.is_some() {
            value[key] = own.into();
        }
    }
}

fn needs(state: &State, member: Step, task: &Task) -> Result<Vec<String>, Problem> {
    let siblings = || {
        state[group_of(state, member)]
            .children
            .iter()
            .map(|&child| state[child].id())
    };
    let resolve = |name: &String| {
        let need = full_id(state, member, name);
        if need == state[member].id() || siblings().any(|sibling| sibling == need) {
            Ok(need)
        } else {
            Err(Problem::unknown("task", &need, siblings()))
        }
    };
    task.needs.iter().map(resolve).collect()
}
