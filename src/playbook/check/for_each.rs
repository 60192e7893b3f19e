//! Checks the list of a fan-out, and finds the step that it comes from.

use super::identifier::is_identifier;
use crate::document::{Diagnostics, Value};
use crate::model::{Located, check_entrants, check_one_repo, read_tasks};
use crate::playbook::PlannedStep;
use crate::playbook::keys::StepKeys;
use crate::template::is_template;
use indexmap::IndexMap;

pub fn check_list(list: &Value, step: &StepKeys, diagnostics: &mut Diagnostics) {
    // An expression gives its list when the step runs.
    if list.as_str().is_some() {
        return;
    }
    let mut json = list.to_json();
    if let Some(items) = json.as_array_mut() {
        // Templates in the keys that flow reads can only be checked once they are rendered.
        for item in items
            .iter_mut()
            .filter_map(serde_json::Value::as_object_mut)
        {
            item.retain(|key, value| {
                ["id", "needs"].contains(&key.as_str()) || !is_template(&value.to_string())
            });
        }
        let written = json.to_string();
        if written.contains("{{") || written.contains("{%") {
            return;
        }
    }
    let checked = read_tasks(&json, &step.offered_roles(), usize::MAX).and_then(|tasks| {
        if step.pick.is_set() {
            check_entrants(&tasks)?;
            // An item with no `repo` has the step's, which may be the same.
            check_one_repo(tasks.iter().filter_map(|task| task.repo.as_ref()))?;
        }
        Ok(())
    });
    if let Err(mut problem) = checked {
        problem.message = format!("bad `for_each` list: {}", problem.message);
        diagnostics.error(&list.span, problem);
    }
}

/// Tells each step which fan-outs take their list straight from its data.
pub fn link_to_sources(declared: &IndexMap<String, Located<StepKeys>>, steps: &mut [PlannedStep]) {
    for (id, step) in declared {
        if let Some(expression) = step.for_each.get().and_then(Value::as_str)
            && let Some((source, path)) = data_path(expression)
            && let Some(source) = declared.get_index_of(source)
        {
            steps[source].feeds.push((id.clone(), path));
        }
    }
}

/// The step and the path of an expression such as `steps.plan.data.tasks`.
fn data_path(expression: &str) -> Option<(&str, Vec<String>)> {
    let parts: Vec<&str> = expression.trim().split('.').collect();
    match parts[..] {
        ["steps", step, "data", ref path @ ..] if parts.iter().all(|part| is_identifier(part)) => {
            Some((step, path.iter().map(|&part| part.into()).collect()))
        }
        _ => None,
    }
}
