//! How a playbook has been edited since a run kept its copy.

use super::{Library, merged};
use crate::document::{Diagnostics, Value};
use crate::model::Source;
use serde_json::{Map, Value as Json};
use std::rc::Rc;

#[derive(Default)]
pub struct Edits {
    /// The steps that the edits would change, or else all that need none. Empty if there is no edit.
    pub steps: Vec<String>,
    /// An input that has this value was not given by the user.
    pub former_defaults: Map<String, Json>,
}

impl Edits {
    pub fn since(kept: &Library, source: &Rc<Source>, now: &Library) -> Self {
        let edited = kept.differences(now);
        // Both have been loaded, which reported their mistakes.
        let read = |library: &Library| {
            merged(
                library,
                &library.read(&source.path).ok()??,
                &mut Diagnostics::default(),
            )
        };
        let Some(before) = (!edited.is_empty()).then(|| read(kept)).flatten() else {
            return Self::default();
        };
        let after = read(now).unwrap_or_else(|| before.clone());
        let names_edited = |file: &str| {
            edited
                .iter()
                .any(|path| path.ends_with(file) || path.ends_with(format!("{file}.toml")))
        };
        let differs = |table: &str, name: &str| {
            let [old, new] = [&before, &after]
                .map(|playbook| playbook.get(table).and_then(|table| table.get(name)));
            let mut files = ["template", "schema", "playbook"]
                .iter()
                .filter_map(|key| new?.get(key)?.as_str());
            old.map(Value::to_json) != new.map(Value::to_json) || files.any(names_edited)
        };
        let steps_where = |fits: &dyn Fn(&str, &Value) -> bool| -> Vec<String> {
            let steps = after
                .get("steps")
                .and_then(Value::table)
                .into_iter()
                .flatten();
            steps
                .filter(|(id, step)| fits(id, &step.value))
                .map(|(id, _)| id.clone())
                .collect()
        };
        let role_differs = |step: &Value| {
            step.get("role")
                .and_then(Value::as_str)
                .is_some_and(|role| differs("roles", role))
        };
        let changed = steps_where(&|id, step| differs("steps", id) || role_differs(step));
        let is_first = |_: &str, step: &Value| {
            step.get("needs")
                .is_none_or(|needs| needs.items().is_empty())
        };
        let inputs = before
            .get("inputs")
            .and_then(Value::table)
            .into_iter()
            .flatten();
        Self {
            steps: if changed.is_empty() {
                steps_where(&is_first)
            } else {
                changed
            },
            former_defaults: inputs
                .filter_map(|(name, input)| {
                    Some((name.clone(), input.value.get("default")?.to_json()))
                })
                .collect(),
        }
    }
}
