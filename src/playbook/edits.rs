//! How a playbook has been edited since a run kept its copy.

use super::{Library, Origin, merged};
use crate::document::{Diagnostics, Value};
use crate::model::Source;
use serde_json::{Map, Value as Json};
use std::path::PathBuf;
use std::rc::Rc;

#[derive(Default)]
pub struct Edits {
    /// The steps that the edits would change, or else all steps that have no needs. The list is
    /// empty if nothing was edited, also if an upgrade has changed the built-in files.
    pub steps: Vec<String>,
    /// The steps whose `for_each` or `pick` has been edited.
    pub fan_outs: Vec<String>,
    /// The inputs' defaults before the edits. An input with such a value was not given by the user.
    pub former_defaults: Map<String, Json>,
}

impl Edits {
    pub fn since(kept: &Library, source: &Rc<Source>, now: &Library) -> Self {
        let edited = kept.differences(now);
        if edited.is_empty() {
            return Self::default();
        }
        let Some(before) = read(kept, source) else {
            return Self::default();
        };
        let after = read(now, source).unwrap_or_else(|| before.clone());
        let differs = |table: &str, name: &str| {
            let old = before.get(table).and_then(|table| table.get(name));
            let new = after.get(table).and_then(|table| table.get(name));
            old.map(Value::to_json) != new.map(Value::to_json)
                || new.is_some_and(|keys| names_any(keys, &edited))
        };

        let mut changed = Vec::new();
        let mut first = Vec::new();
        let mut fan_outs = Vec::new();
        for (id, step) in entries(&after, "steps") {
            let former = before.get("steps").and_then(|steps| steps.get(id));
            let is_edited = |key: &&str| {
                former.and_then(|it| it.get(key)).map(Value::to_json)
                    != step.get(key).map(Value::to_json)
            };
            if ["for_each", "pick"].iter().any(is_edited) {
                fan_outs.push(id.clone());
            }
            let role = step.get("role").and_then(Value::as_str);
            if differs("steps", id) || role.is_some_and(|role| differs("roles", role)) {
                changed.push(id.clone());
            }
            if step
                .get("needs")
                .is_none_or(|needs| needs.items().is_empty())
            {
                first.push(id.clone());
            }
        }
        let mut former_defaults = Map::new();
        for (name, input) in entries(&before, "inputs") {
            if let Some(default) = input.get("default") {
                former_defaults.insert(name.clone(), default.to_json());
            }
        }
        let is_built_in = |path: &PathBuf| matches!(kept.origin(path), Origin::BuiltIn);
        Self {
            steps: match changed.is_empty() {
                _ if edited.iter().all(is_built_in) => Vec::new(),
                true => first,
                false => changed,
            },
            fan_outs,
            former_defaults,
        }
    }
}

/// Reads a playbook and ignores its mistakes, which were reported when it was loaded.
fn read(library: &Library, playbook: &Source) -> Option<Value> {
    let source = library.read(&playbook.path).ok().flatten()?;
    merged(library, &source, &mut Diagnostics::default())
}

fn entries<'a>(playbook: &'a Value, table: &str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let entries = playbook
        .get(table)
        .and_then(Value::table)
        .into_iter()
        .flatten();
    entries.map(|(name, entry)| (name, &entry.value))
}

/// Whether a step or a role names one of the files.
fn names_any(keys: &Value, files: &[PathBuf]) -> bool {
    let mut names = ["template", "schema", "playbook"]
        .iter()
        .filter_map(|key| keys.get(key)?.as_str());
    names.any(|name| {
        let as_playbook = format!("{name}.toml");
        files
            .iter()
            .any(|path| path.ends_with(name) || path.ends_with(&as_playbook))
    })
}
