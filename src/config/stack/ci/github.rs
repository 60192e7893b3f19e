//! Reads the jobs of a workflow of GitHub Actions.

use super::super::reading::shell::{has_word, is_among};
use super::job::{Job, LONGEST_VALUE, Step, UNRESOLVED, Variables, naming_data, with_variables};
use super::yaml::{entries, items, text};
use regex::{Captures, Regex};
use serde_json::{Map, Value as Json, json};
use std::sync::LazyLock;

static EXPRESSION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\$\{\{(.*?)\}\}").expect("the pattern is valid"));

pub fn jobs(file: &str, workflow: &Json) -> Vec<Job> {
    if !checks_changes(&workflow["on"]) {
        return Vec::new();
    }
    let counts = |(_, job): &(&String, &Json)| {
        let steps = items(&job["steps"]);
        let has_other_repo = steps.iter().any(|step| {
            text(&step["uses"]).starts_with("actions/checkout")
                && step["with"]["repository"].is_string()
                && step["with"]["path"].is_null()
        });
        // A job with an environment deploys.
        job["environment"].is_null() && !is_optional(job) && !has_other_repo
    };
    let read = |(name, job): (&String, &Json)| {
        let mut scope = Scope {
            matrix: combination(&job["strategy"]["matrix"]),
            variables: Variables::new(),
        };
        scope.set(&workflow["env"]);
        scope.set(&job["env"]);
        let folders = [job, workflow].map(|it| it["defaults"]["run"]["working-directory"].as_str());
        let folder = folders.into_iter().flatten().next().unwrap_or_default();
        let steps = items(&job["steps"]).into_iter();
        Job {
            file: file.into(),
            name: name.clone(),
            is_on_linux: !has_word(&scope.resolve(text(&job["runs-on"])), "windows macos mac"),
            has_services: job["services"].is_object(),
            steps: steps
                .filter_map(|it| step(it, folder, scope.clone()))
                .collect(),
        }
    };
    entries(&workflow["jobs"])
        .filter(counts)
        .map(read)
        .collect()
}

/// Whether the workflow runs for a change, and not only for a tag or at set times.
fn checks_changes(on: &Json) -> bool {
    let push = &on["push"];
    let is_for_tags =
        !push["tags"].is_null() && push["branches"].is_null() && push["branches-ignore"].is_null();
    let named = entries(on).map(|(name, _)| name.as_str());
    let mut events = items(on).into_iter().map(text).chain(named);
    events.any(|event| {
        is_among(event, "pull_request merge_group workflow_call")
            || (event == "push" && !is_for_tags)
    })
}

fn is_optional(job_or_step: &Json) -> bool {
    job_or_step["continue-on-error"] == "true" || job_or_step["if"] == "false"
}

fn step(step: &Json, folder: &str, mut scope: Scope) -> Option<Step> {
    let with = &step["with"];
    let script = match text(&step["uses"]).split('@').next() {
        Some("actions-rs/cargo") => {
            format!("cargo {} {}", text(&with["command"]), text(&with["args"]))
        }
        _ => step["run"].as_str()?.into(),
    };
    let shell = text(&step["shell"]).split(' ').next().unwrap_or_default();
    if is_optional(step) || !(shell.is_empty() || is_among(shell, "bash sh")) {
        return None;
    }
    let mut variables = scope.set(&step["env"]);
    variables.extend(naming_data(&scope.variables));
    Some(Step {
        script: with_variables(&scope.resolve(&script), &scope.variables),
        folder: scope.resolve(step["working-directory"].as_str().unwrap_or(folder)),
        variables,
        is_conditional: !step["if"].is_null(),
    })
}

/// Picks one combination of a matrix: the first, or one for Linux and a stable toolchain. It gives
/// `None` if only a run could tell the matrix.
fn combination(matrix: &Json) -> Option<Json> {
    fn usual(values: &Json) -> Option<&Json> {
        let values = values.as_array()?;
        let with = |words| values.iter().find(|it| has_word(&it.to_string(), words));
        with("stable").or(with("ubuntu linux")).or(values.first())
    }
    let mut chosen = Map::new();
    for (name, values) in matrix.as_object()? {
        if name != "include" && name != "exclude" {
            chosen.insert(
                name.clone(),
                usual(values).cloned().unwrap_or(json!(UNRESOLVED)),
            );
        }
    }
    let included = &matrix["include"];
    if included.is_string() {
        return None;
    }
    if chosen.is_empty() {
        return usual(included).cloned();
    }
    let axes = chosen.clone();
    for extra in items(included) {
        if entries(extra).all(|(name, value)| axes.get(name).is_none_or(|own| own == value)) {
            chosen.extend(entries(extra).map(|(name, value)| (name.clone(), value.clone())));
        }
    }
    Some(Json::Object(chosen))
}

/// What the expressions of a job or a step can name.
#[derive(Clone)]
struct Scope {
    matrix: Option<Json>,
    variables: Variables,
}

impl Scope {
    /// Adds the variables of an `env` table, and gives them.
    fn set(&mut self, table: &Json) -> Variables {
        let resolve = |(name, value): (&String, &Json)| (name.clone(), self.resolve(text(value)));
        let own: Variables = entries(table).map(resolve).collect();
        self.variables.extend(own.clone());
        own
    }

    fn resolve(&self, template: &str) -> String {
        let value = |found: &Captures| self.value(&found[1]).unwrap_or(UNRESOLVED).to_owned();
        EXPRESSION.replace_all(template, value).into_owned()
    }

    /// Works out `matrix.a.b`, `env.A` and `'text'`, also with `||` between them.
    fn value<'a>(&'a self, expression: &'a str) -> Option<&'a str> {
        let mut value = "";
        for term in expression.split("||").map(str::trim) {
            let is_path = term
                .chars()
                .all(|c| c.is_alphanumeric() || "._-".contains(c));
            value = match term.split_once('.').filter(|_| is_path) {
                Some(("env", name)) => self.variables.get(name)?,
                Some(("matrix", path)) => match path
                    .split('.')
                    .fold(self.matrix.as_ref()?, |it, key| &it[key])
                {
                    Json::Null => "",
                    value => value.as_str()?,
                },
                _ => term
                    .strip_prefix('\'')?
                    .strip_suffix('\'')
                    .filter(|it| !it.contains('\''))?,
            };
            if !["", "false", "0"].contains(&value) {
                break;
            }
        }
        (value.len() <= LONGEST_VALUE && !value.contains("${{")).then_some(value)
    }
}
