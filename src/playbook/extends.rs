//! Lays a playbook over the one that it extends.

use super::Library;
use crate::config::Format;
use crate::document::{self, Diagnostics, Entry, Node, Read, Table, Value};
use crate::model::{Problem, Source, Span};
use std::rc::Rc;

const MAX_DEPTH: usize = 16;
const NOT_INHERITED: [&str; 3] = ["description", "detect", "extends"];

/// Setting the first key drops the inherited others.
const DISPLACES: [(&str, &[&str]); 6] = [
    ("prompt", &["template", "run", "gate", "playbook", "with"]),
    ("template", &["prompt", "run", "gate", "playbook", "with"]),
    (
        "role",
        &[
            "run", "gate", "playbook", "with", "show", "choices", "optional",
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
    ("playbook", &["run", "gate", "show", "choices", "optional"]),
];
const AGENT_KEYS: [&str; 10] = [
    "role",
    "roles",
    "prompt",
    "template",
    "model",
    "tools",
    "max_turns",
    "continues",
    "reuse",
    "swarm",
];

/// The playbook with all that it inherits. Gives nothing if a file cannot be read or parsed.
pub fn merged(
    library: &Library,
    source: &Rc<Source>,
    diagnostics: &mut Diagnostics,
) -> Option<Value> {
    let mut chain = vec![parse(source, diagnostics)?];
    while let Some(extends) = chain.last()?.get("extends") {
        let name = String::read(extends, diagnostics)?;
        let base = library
            .playbook(&name, Some(&extends.span.source))
            .map_err(Problem::from_error)
            .and_then(|base| {
                let names: Vec<&str> = chain
                    .iter()
                    .map(|file| file.span.source.name.as_str())
                    .collect();
                if chain.iter().any(|file| file.span.source.path == base.path) {
                    Err(Problem::new(format!(
                        "playbooks extend each other: {} → {}",
                        names.join(" → "),
                        base.name
                    ))
                    .help("remove one `extends`"))
                } else if chain.len() > MAX_DEPTH {
                    Err(Problem::new(format!(
                        "`extends` goes deeper than the limit of {MAX_DEPTH}"
                    ))
                    .help("merge some of the files"))
                } else {
                    Ok(base)
                }
            });
        let base = base
            .map_err(|problem| diagnostics.error(&extends.span, problem))
            .ok()?;
        chain.push(parse(&base, diagnostics)?);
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

fn parse(source: &Rc<Source>, diagnostics: &mut Diagnostics) -> Option<Value> {
    document::parse(source, diagnostics).filter(|file| Format::allows(file, diagnostics))
}

fn section<'a>(playbook: &'a mut Value, name: &str) -> Option<&'a mut Table> {
    playbook.table_mut()?.get_mut(name)?.value.table_mut()
}

fn lay_over(base: &mut Value, mut over: Value, diagnostics: &mut Diagnostics) {
    if let Some(base) = base.table_mut() {
        base.retain(|key, _| !NOT_INHERITED.contains(&key.as_str()));
    }
    let mut removed: Vec<(String, Span)> = Vec::new();
    if let Some(steps) = section(&mut over, "steps") {
        steps.retain(|id, step| {
            let remove = step
                .value
                .get("remove")
                .is_some_and(|flag| flag.to_json() == true);
            removed.extend(remove.then(|| (id.clone(), step.key.clone())));
            if remove && step.value.table().is_some_and(|keys| keys.len() > 1) {
                diagnostics.error(
                    &step.key,
                    Problem::new(format!("step `{id}` is removed, yet has other keys"))
                        .help("keep `remove = true` alone"),
                );
            }
            !remove
        });
    }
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

fn displace(inherited: &mut Table, keys: &Table) {
    let changes_kind = ["run", "gate", "playbook"]
        .iter()
        .any(|kind| keys.contains_key(*kind));
    let displaced: Vec<&str> = DISPLACES
        .iter()
        .filter(|(key, _)| keys.contains_key(*key))
        .flat_map(|(_, others)| *others)
        .copied()
        .collect();
    inherited.retain(|key, _| {
        !(displaced.contains(&key.as_str()) || (changes_kind && AGENT_KEYS.contains(&key.as_str())))
    });
}

/// Has the dependents of a removed step take over its needs.
fn bypass(steps: &mut Table, id: &str, removed: &Value) {
    let inherited: Vec<Value> = ["needs", "continues"]
        .iter()
        .filter_map(|key| removed.get(key))
        .flat_map(Value::items)
        .cloned()
        .collect();
    let is_removed = |name: &Value| name.as_str() == Some(id);
    for step in steps.values_mut().filter_map(|step| step.value.table_mut()) {
        if step
            .get("continues")
            .is_some_and(|entry| is_removed(&entry.value))
            && let Some(continues) = step.shift_remove("continues")
        {
            let needs = step
                .get("needs")
                .into_iter()
                .flat_map(|needs| needs.value.items())
                .cloned();
            let value = Value {
                node: Node::List(needs.chain([continues.value.clone()]).collect()),
                ..continues.value
            };
            step.insert(
                "needs".into(),
                Entry {
                    key: continues.key,
                    value,
                },
            );
        }
        for (key, replacement) in [("needs", &inherited[..]), ("show", &[])] {
            if let Some(list) = step
                .get_mut(key)
                .filter(|list| list.value.items().iter().any(is_removed))
            {
                let mut names: Vec<Value> = list
                    .value
                    .items()
                    .iter()
                    .filter(|name| !is_removed(name))
                    .cloned()
                    .collect();
                for name in replacement {
                    if names.iter().all(|known| known.as_str() != name.as_str()) {
                        names.push(name.clone());
                    }
                }
                list.value.node = Node::List(names);
            }
        }
    }
}
