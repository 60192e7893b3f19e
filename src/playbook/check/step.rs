//! Checks the keys of one step, apart from the templates in them.

use super::identifier::check_name;
use super::{for_each, kind};
use crate::config::EnvName;
use crate::document::{Diagnostics, Key, Value};
use crate::model::{
    AnswerSchema, Demand, Kind, Located, MEMORY_GATE, Problem, START_GATE, Setting, Span, choice,
};
use crate::playbook::keys::{CriterionKeys, PlaybookKeys, StepKeys};
use crate::playbook::{Library, Origin};
use indexmap::IndexMap;
use std::collections::HashMap;

pub fn check(
    id: &str,
    step: &Located<StepKeys>,
    playbook: &PlaybookKeys,
    diagnostics: &mut Diagnostics,
) -> Kind {
    let reserved = [START_GATE, MEMORY_GATE];
    check_name("a step", id, &step.span, &reserved, diagnostics);
    check_one_prompt(&step.prompt, &step.template, diagnostics);
    EnvName::check_all(&step.env, diagnostics);
    check_roles(step, playbook, diagnostics);
    for criterion in step.accept.items() {
        check_criterion(criterion, &criterion.span, diagnostics);
    }
    check_choices(step, diagnostics);
    if let Some(list) = step.for_each.get() {
        for_each::check_list(list, step, diagnostics);
    }
    // With no kind there is an error, so the plan will not be used.
    let Some(kind) = kind::of(id, step, diagnostics) else {
        return Kind::Text;
    };
    kind::check_keys_fit(kind, step, playbook, diagnostics);
    kind
}

pub fn check_one_prompt(
    prompt: &Key<String>,
    template: &Key<String>,
    diagnostics: &mut Diagnostics,
) {
    if prompt.is_set()
        && let Some(span) = template.span()
    {
        let problem = Problem::new("`prompt` and `template` exclude each other");
        diagnostics.error(span, problem.help("keep one"));
    }
}

fn check_roles(step: &StepKeys, playbook: &PlaybookKeys, diagnostics: &mut Diagnostics) {
    let mut check = |name: &str, span: &Span| {
        if playbook.roles.named(name).is_none() {
            diagnostics.unknown(span, "role", name, playbook.roles.names());
        }
    };
    for role in step.roles.items() {
        check(role, &role.span);
    }
    for criterion in step.accept.items() {
        if let Some(role) = criterion.role.located() {
            check(role, &role.span);
        }
    }
    if let Some(role) = step.role.located()
        && let Some(name) = role.fixed()
    {
        check(name, &role.span);
    }
}

fn check_choices(step: &StepKeys, diagnostics: &mut Diagnostics) {
    for offered in step.choices.items() {
        let Some(name) = offered.fixed() else {
            continue;
        };
        if [choice::REVISE, choice::STOP].contains(&name.as_str()) || name.trim().is_empty() {
            let problem = Problem::new(format!("`{name}` cannot be one of a gate's own choices"));
            let help = "flow adds `stop`, and `revise` where the gate has that key";
            diagnostics.error(&offered.span, problem.help(help));
        }
    }
}

fn check_criterion(criterion: &CriterionKeys, span: &Span, diagnostics: &mut Diagnostics) {
    let kinds = [
        criterion.run.span(),
        criterion.checks.span(),
        criterion.tests.span(),
        criterion.file.span(),
        criterion.expr.span(),
        criterion.judge.span(),
    ];
    let given = kinds.iter().flatten().count();
    if given > 1 || (given == 0 && !criterion.has_unknown_key) {
        let problem = Problem::new(
            "a criterion has exactly one of `run`, `checks`, `tests`, `file`, `expr` and `judge`",
        );
        diagnostics.error(span, problem.help("give each criterion its own `{ … }`"));
    }
    if given == 0 {
        return;
    }

    let mut refuse = |span: Option<&Span>, message: &str| {
        if let Some(span) = span {
            diagnostics.error(span, Problem::new(message).help("remove it"));
        }
    };
    if !criterion.run.is_set() && !criterion.file.is_set() {
        refuse(
            criterion.contains.span(),
            "`contains` goes with `run` or `file`",
        );
    }
    if !criterion.judge.is_set() {
        refuse(criterion.role.span(), "`role` goes with `judge`");
    }
    if criterion.checks.get().and_then(Setting::fixed) == Some(&false) {
        refuse(criterion.checks.span(), "`checks = false` checks nothing");
    }
    if criterion.tests.get().and_then(Setting::fixed) == Some(&Demand::Off) {
        refuse(criterion.tests.span(), "this `tests` checks nothing");
    }
    if !criterion.tests.is_set() {
        refuse(criterion.strict.span(), "`strict` goes with `tests`");
        refuse(criterion.since.span(), "`since` goes with `tests`");
    }
}

/// Refuses two steps that would save their answers in one file.
pub fn check_outputs(steps: &IndexMap<String, Located<StepKeys>>, diagnostics: &mut Diagnostics) {
    let has_default_output = |id: &&str| steps.get(*id).is_some_and(|step| !step.output.is_set());
    let mut taken: HashMap<&str, &str> = HashMap::new();
    for (id, step) in steps.iter().filter(|(_, step)| !step.for_each.is_set()) {
        let Some(output) = step.output.located() else {
            continue;
        };
        let Some(name) = output.fixed().map(|name| &name.0) else {
            continue;
        };
        let by_default = name.strip_suffix(".md").filter(has_default_output);
        if let Some(other) = taken.insert(name, id).or(by_default) {
            let problem = Problem::new(format!("step `{other}` also saves its answer as `{name}`"));
            diagnostics.error(&output.span, problem.help("pick another name"));
        }
    }
}

/// Reads a step's `schema`: a table, a string of JSON, or the name of a file.
pub fn read_schema(schema: &Value, library: &Library) -> Result<AnswerSchema, Problem> {
    let Some(text) = schema.as_str() else {
        return AnswerSchema::new(schema.to_json());
    };
    if text.trim_start().starts_with('{') {
        return AnswerSchema::new(parse_json(text, "the schema")?);
    }
    let found = library.schema(text, &schema.span.source);
    let source = found.map_err(Problem::from_error)?;
    let json = parse_json(&source.text, &source.name)?;
    match library.origin(&source.path) {
        Origin::BuiltIn => Ok(AnswerSchema::trusted(json)),
        _ => AnswerSchema::new(json),
    }
}

fn parse_json(text: &str, name: &str) -> Result<serde_json::Value, Problem> {
    serde_json::from_str(text).map_err(|error| {
        Problem::new(format!("{name} is not JSON: {error}")).help("correct it there")
    })
}
