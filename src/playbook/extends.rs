//! Lays a playbook over the one that it extends.

use super::Library;
use crate::config::Format;
use crate::document::{Diagnostics, Entry, Node, Read, Table, Value};
use crate::model::{Problem, Source, Span};
use std::rc::Rc;

const MAX_DEPTH: usize = 16;
const NOT_INHERITED: [&str; 3] = ["description", "detect", "extends"];

/// When a playbook sets the first key of a pair, it does not inherit the others.
const DISPLACES: [(&str, &[&str]); 6] = [
    (
        "prompt",
        &["template", "run", "finally", "gate", "playbook", "with"],
    ),
    (
        "template",
        &["prompt", "run", "finally", "gate", "playbook", "with"],
    ),
    (
        "role",
        &[
            "run", "finally", "gate", "playbook", "with", "show", "choices", "optional",
        ],
    ),
    (
        "run",
        &["gate", "playbook", "with", "show", "choices", "optional"],
    ),
    (
        "gate",
        &[
            "run",
            "finally",
            "playbook",
            "with",
            "accept",
            "schema",
            "output",
            "edit",
            "protect",
            "on_failure",
            "rework",
            "retries",
        ],
    ),
    (
        "playbook",
        &["run", "finally", "gate", "show", "choices", "optional"],
    ),
];
const AGENT_KEYS: [&str; 13] = [
    "role",
    "provider",
    "roles",
    "prompt",
    "template",
    "model",
    "tools",
    "max_turns",
    "continues",
    "reuse",
    "raw",
    "fresh",
    "swarm",
];

/// The playbook with all that it inherits, or `None` if a file cannot be read or parsed.
pub fn merged(
    library: &Library,
    source: &Rc<Source>,
    diagnostics: &mut Diagnostics,
) -> Option<Value> {
    let mut chain = vec![Format::parse(source, diagnostics)?];
    while let Some(extends) = chain.last()?.get("extends") {
        let name = String::read(extends, diagnostics)?;
        match find_base(library, &name, extends, &chain) {
            Ok(base) => chain.push(Format::parse(&base, diagnostics)?),
            Err(problem) => {
                diagnostics.error(&extends.span, problem);
                return None;
            }
        }
    }
    let mut playbook = Value {
        node: Node::Table(Table::new()),
        span: source.span(0..0),
    };
    for file in chain.into_iter().rev() {
        lay_over(&mut playbook, file, diagnostics);
    }
    playbook.table_mut()?.shift_remove("extends");
    Some(playbook)
}

/// The playbook that the last file of `chain` extends.
fn find_base(
    library: &Library,
    name: &str,
    extends: &Value,
    chain: &[Value],
) -> Result<Rc<Source>, Problem> {
    let found = library.playbook(name, Some(&extends.span.source));
    let base = found.map_err(Problem::from_error)?;
    let sources = || chain.iter().map(|file| &file.span.source);
    if sources().any(|source| source.path == base.path) {
        let names: Vec<&str> = sources()
            .chain([&base])
            .map(|source| source.name.as_str())
            .collect();
        let circle = names.join(" → ");
        let problem = Problem::new(format!("playbooks extend each other: {circle}"));
        return Err(problem.help("remove one `extends`"));
    }
    if chain.len() > MAX_DEPTH {
        let message = format!("`extends` goes deeper than the limit of {MAX_DEPTH}");
        return Err(Problem::new(message).help("merge some of the files"));
    }
    Ok(base)
}

fn section<'a>(playbook: &'a mut Value, name: &str) -> Option<&'a mut Table> {
    playbook.table_mut()?.get_mut(name)?.value.table_mut()
}

fn lay_over(base: &mut Value, mut over: Value, diagnostics: &mut Diagnostics) {
    if let Some(base) = base.table_mut() {
        base.retain(|key, _| !NOT_INHERITED.contains(&key.as_str()));
    }
    let removed = take_removals(&mut over, diagnostics);
    for name in ["roles", "steps"] {
        let overrides = over.get(name).and_then(Value::table).into_iter().flatten();
        for (id, entry) in overrides {
            let inherited =
                section(base, name).and_then(|section| section.get_mut(id)?.value.table_mut());
            if let (Some(inherited), Some(keys)) = (inherited, entry.value.table()) {
                displace(inherited, keys);
            }
        }
    }
    base.merge(over);
    for (id, span) in removed {
        let mut none = Table::new();
        let steps = section(base, "steps").unwrap_or(&mut none);
        match steps.shift_remove(&id) {
            Some(step) => bypass(steps, &id, &step.value),
            None => diagnostics.unknown(
                &span,
                "inherited step",
                &id,
                steps.keys().map(String::as_str),
            ),
        }
    }
}

/// Takes out the steps that say `remove = true`, and gives the id and place of each.
fn take_removals(playbook: &mut Value, diagnostics: &mut Diagnostics) -> Vec<(String, Span)> {
    let Some(steps) = section(playbook, "steps") else {
        return Vec::new();
    };
    let is_removal = |step: &Entry| {
        step.value
            .get("remove")
            .is_some_and(|flag| flag.to_json() == true)
    };
    let mut removals = Vec::new();
    for (id, step) in steps.iter().filter(|(_, step)| is_removal(step)) {
        if step.value.table().is_some_and(|keys| keys.len() > 1) {
            let problem = Problem::new(format!("step `{id}` is removed, yet has other keys"));
            diagnostics.error(&step.key, problem.help("keep `remove = true` alone"));
        }
        removals.push((id.clone(), step.key.clone()));
    }
    steps.retain(|_, step| !is_removal(step));
    removals
}

/// Drops the inherited keys that those of the overriding table exclude.
fn displace(inherited: &mut Table, keys: &Table) {
    let mut displaced: Vec<&str> = Vec::new();
    for (key, others) in DISPLACES {
        if keys.contains_key(key) {
            displaced.extend(others);
        }
    }
    if ["run", "gate", "playbook"]
        .iter()
        .any(|kind| keys.contains_key(*kind))
    {
        displaced.extend(AGENT_KEYS);
    }
    inherited.retain(|key, _| !displaced.contains(&key.as_str()));
}

/// Has the dependents of a removed step take over its needs.
fn bypass(steps: &mut Table, id: &str, removed: &Value) {
    let lists = ["needs", "continues"]
        .iter()
        .filter_map(|key| removed.get(key));
    let inherited: Vec<Value> = lists.flat_map(Value::items).cloned().collect();
    for step in steps.values_mut().filter_map(|step| step.value.table_mut()) {
        need_in_place_of_continuing(step, id);
        replace_name(step, "needs", id, &inherited);
        replace_name(step, "show", id, &[]);
    }
}

/// A removed step has no conversation to continue, but what came before it must still come first.
fn need_in_place_of_continuing(step: &mut Table, id: &str) {
    let continued = step.get("continues").and_then(|entry| entry.value.as_str());
    if continued == Some(id)
        && let Some(mut entry) = step.shift_remove("continues")
    {
        let mut needs = match step.get("needs") {
            Some(needs) => needs.value.items().to_vec(),
            None => Vec::new(),
        };
        needs.push(entry.value.clone());
        entry.value.node = Node::List(needs);
        step.insert("needs".into(), entry);
    }
}

fn replace_name(step: &mut Table, key: &str, id: &str, replacement: &[Value]) {
    let Some(list) = step.get_mut(key) else {
        return;
    };
    let is_removed = |name: &Value| name.as_str() == Some(id);
    if !list.value.items().iter().any(is_removed) {
        return;
    }
    let mut names = list.value.items().to_vec();
    names.retain(|name| !is_removed(name));
    for name in replacement {
        if names.iter().all(|known| known.as_str() != name.as_str()) {
            names.push(name.clone());
        }
    }
    list.value.node = Node::List(names);
}
