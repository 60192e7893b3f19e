//! Reads the jobs of a `.gitlab-ci.yml`. It follows `extends`, and no `include`.

use super::job::{Job, Step, Variables, naming_data, with_variables};
use super::yaml::{entries, items, text};
use serde_json::Value as Json;

/// A job may extend others that extend it in turn.
const MAX_PARENTS: usize = 20;

pub fn jobs(file: &str, pipeline: &Json) -> Vec<Job> {
    let named = entries(pipeline).filter(|(name, _)| !name.starts_with('.'));
    named
        .filter_map(|(name, own)| job(file, name, own, pipeline))
        .collect()
}

fn job(file: &str, name: &str, own: &Json, pipeline: &Json) -> Option<Job> {
    // The first table that has a key decides it.
    let (mut tables, mut pending) = (Vec::new(), vec![own]);
    while let Some(table) = pending.pop().filter(|_| tables.len() < MAX_PARENTS) {
        tables.push(table);
        pending.extend(
            items(&table["extends"])
                .into_iter()
                .map(|it| &pipeline[text(it)]),
        );
    }
    tables.extend([&pipeline["default"], pipeline]);
    let get = |key: &str| tables.iter().find_map(|table| table.get(key));
    let has = |key: &str, value: &str| get(key).is_some_and(|it| it == value);
    if get("environment").is_some() || has("when", "manual") || has("allow_failure", "true") {
        return None;
    }
    let variables = tables
        .iter()
        .rev()
        .flat_map(|table| entries(&table["variables"]));
    let variables: Variables = variables
        .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.into())))
        .collect();
    // Both scripts run in one shell, so a `cd` in the first holds for the second.
    let scripts = get("before_script").into_iter().chain([get("script")?]);
    let lines: Vec<&str> = scripts.flat_map(items).map(text).collect();
    Some(Job {
        file: file.into(),
        name: format!("{name} {}", get("stage").map_or("", text)),
        is_on_linux: true,
        has_services: get("services").is_some(),
        steps: vec![Step {
            script: with_variables(&lines.join("\n"), &variables),
            folder: String::new(),
            variables: naming_data(&variables),
            is_conditional: false,
        }],
    })
}
