//! Which keys go together.

use super::Draft;
use crate::config::EnvName;
use crate::document::{Diagnostics, Key, Node, Value};
use crate::model::{
    Kind, Located, MEMORY_GATE, Problem, START_GATE, Scope, Span, choice, read_tasks,
};
use crate::playbook::Plan;
use crate::playbook::keys::{CriterionKeys, InputKeys, PlaybookKeys, StepKeys};
use crate::template::is_template;
use indexmap::IndexMap;
use std::collections::HashMap;

const MAX_ID: usize = 100;
/// Comparing writers takes time in the square of their number, and this is only for a note.
const MAX_COMPARED: usize = 200;

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.len() <= MAX_ID
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn check_name(
    kind: &str,
    name: &str,
    span: &Span,
    reserved: &[&str],
    diagnostics: &mut Diagnostics,
) {
    if !is_identifier(name) {
        let fixed = crate::text::slug(name).replace('-', "_");
        let example = if is_identifier(&fixed) {
            format!(", as in `{fixed}`")
        } else {
            String::new()
        };
        let help = format!(
            "use up to {MAX_ID} ASCII letters, digits and `_`, with no digit first{example}"
        );
        diagnostics.error(
            span,
            Problem::new(format!(
                "`{name}` cannot name {kind}, since templates could not"
            ))
            .help(help),
        );
    } else if reserved.contains(&name) {
        diagnostics.error(
            span,
            Problem::new(format!("`{name}` is reserved, and cannot name {kind}"))
                .help("pick another name"),
        );
    }
}

pub fn check_input(name: &str, input: &Located<InputKeys>, diagnostics: &mut Diagnostics) {
    check_name("an input", name, &input.span, &["task"], diagnostics);
    let is_list = input.default.get().is_some_and(serde_json::Value::is_array);
    for value in input
        .default
        .located()
        .into_iter()
        .chain(input.choices.items().iter().filter(|_| !is_list))
    {
        if let Err(problem) = input.check(name, value.value.clone()) {
            diagnostics.error(&value.span, problem);
        }
    }
}

pub fn check_one_prompt(
    prompt: &Key<String>,
    template: &Key<String>,
    diagnostics: &mut Diagnostics,
) {
    if let (true, Some(span)) = (prompt.is_set(), template.span()) {
        diagnostics.error(
            span,
            Problem::new("`prompt` and `template` exclude each other").help("keep one"),
        );
    }
}

pub fn check_step(
    id: &str,
    step: &Located<StepKeys>,
    draft: &Draft,
    diagnostics: &mut Diagnostics,
) -> Kind {
    check_name(
        "a step",
        id,
        &step.span,
        &[START_GATE, MEMORY_GATE],
        diagnostics,
    );
    check_one_prompt(&step.prompt, &step.template, diagnostics);
    EnvName::check_all(&step.env, diagnostics);
    let roles = &draft.keys.roles;
    let role = step
        .role
        .located()
        .and_then(|role| Some((role.fixed()?, &role.span)));
    let judges = step
        .accept
        .items()
        .iter()
        .filter_map(|criterion| criterion.role.located());
    for (name, span) in step
        .roles
        .items()
        .iter()
        .chain(judges)
        .map(|role| (&role.value, &role.span))
        .chain(role)
    {
        if roles.named(name).is_none() {
            diagnostics.unknown(span, "role", name, roles.names());
        }
    }
    for criterion in step.accept.items() {
        check_criterion(criterion, &criterion.span, diagnostics);
    }
    for picked in step.choices.items() {
        if let Some(name) = picked.fixed().filter(|name| {
            [choice::REVISE, choice::STOP].contains(&name.as_str()) || name.trim().is_empty()
        }) {
            diagnostics.error(
                &picked.span,
                Problem::new(format!("`{name}` cannot be one of a gate's own choices"))
                    .help("flow adds `stop`, and `revise` where the gate has that key"),
            );
        }
    }
    if let Some(list) = step.for_each.get() {
        check_list(list, step, diagnostics);
    }
    let Some(kind) = kind(id, step, diagnostics) else {
        return Kind::Text;
    };
    check_keys_fit(kind, step, draft.keys, diagnostics);
    kind
}

fn kind(id: &str, step: &Located<StepKeys>, diagnostics: &mut Diagnostics) -> Option<Kind> {
    let keys = [
        ("role", step.role.span().or(step.roles.span()), Kind::Agent),
        ("run", step.run.span(), Kind::Command),
        ("gate", step.gate.span(), Kind::Gate),
        ("playbook", step.playbook.span(), Kind::Playbook),
    ];
    let has_prompt = step.prompt.is_set() || step.template.is_set();
    let mut given = keys
        .into_iter()
        .filter_map(|(key, span, kind)| Some((key, span?, kind)));
    let (span, problem) = match (given.next(), given.next()) {
        (Some((first, ..)), Some((second, span, _))) => (
            span,
            Problem::new(format!("step `{id}` has both `{first}` and `{second}`"))
                .help("a step does one thing: split it in two"),
        ),
        (Some((_, span, Kind::Agent)), None) if !has_prompt => (
            span,
            Problem::new(format!("step `{id}` does not tell its agent what to do"))
                .help("add `prompt` or `template`"),
        ),
        (Some((.., kind)), None) => return Some(kind),
        (None, _) if has_prompt => return Some(Kind::Text),
        (None, _) if step.accept.is_set() => return Some(Kind::Check),
        (None, _) => {
            let help =
                "give it `role`, `run`, `gate`, `playbook`, `prompt`, `template` or `accept`";
            (
                &step.span,
                Problem::new(format!("step `{id}` does nothing")).help(help),
            )
        }
    };
    // A misspelt key has been reported, and explains what is missing.
    if !step.has_unknown_key || problem.message.contains("both") {
        diagnostics.error(span, problem);
    }
    None
}

fn check_keys_fit(
    kind: Kind,
    step: &StepKeys,
    playbook: &PlaybookKeys,
    diagnostics: &mut Diagnostics,
) {
    let (is_agent, is_gate) = (kind == Kind::Agent, kind == Kind::Gate);
    let mut refuse = |fits: bool, keys: &[Option<&Span>], help: &str| {
        for span in keys.iter().flatten().filter(|_| !fits) {
            let key = &span.source.text[span.range.clone()];
            diagnostics.error(
                span,
                Problem::new(format!(
                    "`{key}` means nothing on this {} step",
                    kind.name()
                ))
                .help(help),
            );
        }
    };
    let for_agents = [
        step.model.span(),
        step.tools.span(),
        step.max_turns.span(),
        step.continues.span(),
        step.reuse.span(),
        step.swarm.span(),
    ];
    refuse(is_agent, &for_agents, "it is for a step with a `role`");
    refuse(
        is_agent || kind == Kind::Text,
        &[step.prompt.span(), step.template.span()],
        "it is for a step with a `role`, or stands alone",
    );
    refuse(
        is_gate,
        &[step.show.span(), step.choices.span(), step.optional.span()],
        "it is for a step with a `gate`",
    );
    refuse(
        kind == Kind::Playbook,
        &[step.with.span()],
        "it is for a step with a `playbook`",
    );
    let for_work = [
        step.dir.span(),
        step.accept.span(),
        step.schema.span(),
        step.rework.span(),
        step.retries.span(),
        step.hint.span(),
    ];
    refuse(
        !is_gate,
        &for_work,
        "a person's answer settles a gate: remove it",
    );
    refuse(
        !is_gate,
        &[step.env.span(), step.timeout.span(), step.on_failure.span()],
        "a gate waits for a person, and cannot fail: remove it",
    );
    refuse(
        !is_gate || !step.for_each.is_set(),
        &[step.revise.span()],
        "put one gate after the fan-out to revise from",
    );
    refuse(
        step.for_each.is_set() || step.swarm.is_set(),
        &[step.roles.span()],
        "it lists the roles that the items of a `for_each`, or added tasks, may ask for",
    );
    let can_write = matches!(kind, Kind::Agent | Kind::Command | Kind::Playbook);
    refuse(
        can_write,
        &[step.edit.span(), step.protect.span()],
        "only an agent, a command or a playbook changes files",
    );
    let has_known_roles = step
        .possible_roles(playbook)
        .iter()
        .all(|role| playbook.roles.named(role).is_some());
    refuse(
        !can_write || !has_known_roles || step.may_write(playbook),
        &[step.protect.span()],
        "it is for a writer: add `edit`, as in `edit = \"**\"`",
    );
}

fn check_criterion(criterion: &CriterionKeys, span: &Span, diagnostics: &mut Diagnostics) {
    let kinds = [
        criterion.run.span(),
        criterion.checks.span(),
        criterion.file.span(),
        criterion.expr.span(),
        criterion.judge.span(),
    ];
    let given = kinds.iter().flatten().count();
    if given > 1 || (given == 0 && !criterion.has_unknown_key) {
        let problem = Problem::new(
            "a criterion has exactly one of `run`, `checks`, `file`, `expr` and `judge`",
        );
        diagnostics.error(span, problem.help("give each criterion its own `{ … }`"));
    }
    let misplaced = [
        (
            criterion
                .contains
                .span()
                .filter(|_| !criterion.run.is_set() && !criterion.file.is_set()),
            "`contains` goes with `run` or `file`",
        ),
        (
            criterion.role.span().filter(|_| !criterion.judge.is_set()),
            "`role` goes with `judge`",
        ),
        (
            criterion.checks.span().filter(|_| {
                criterion.checks.get().and_then(|checks| checks.fixed()) == Some(&false)
            }),
            "`checks = false` checks nothing",
        ),
    ];
    for (span, message) in misplaced.into_iter().filter(|_| given > 0) {
        span.inspect(|span| diagnostics.error(span, Problem::new(message).help("remove it")));
    }
}

fn check_list(list: &Value, step: &StepKeys, diagnostics: &mut Diagnostics) {
    let mut json = list.to_json();
    // Templates in the keys that flow reads can only be checked once they are rendered.
    for item in json
        .as_array_mut()
        .into_iter()
        .flatten()
        .filter_map(serde_json::Value::as_object_mut)
    {
        item.retain(|key, value| {
            ["id", "needs"].contains(&key.as_str()) || !is_template(&value.to_string())
        });
    }
    let checkable = matches!(list.node, Node::List(_))
        && !json.to_string().contains("{{")
        && !json.to_string().contains("{%");
    if (checkable || !matches!(list.node, Node::List(_)) && list.as_str().is_none())
        && let Err(problem) = read_tasks(&json, &step.offered_roles(), usize::MAX)
    {
        diagnostics.error(
            &list.span,
            Problem {
                message: format!("bad `for_each` list: {}", problem.message),
                ..problem
            },
        );
    }
}

pub fn check_with(
    step: &StepKeys,
    name: &Located<String>,
    inner: &Plan,
    diagnostics: &mut Diagnostics,
) {
    let inputs = &inner.keys.inputs;
    for (key, value) in step.with.entries().filter(|(key, _)| *key != "task") {
        let json = value.to_json();
        match inputs.named(key) {
            None => diagnostics.unknown(&value.span, "input", key, inputs.names().chain(["task"])),
            Some(_) if is_template(&json.to_string()) => {}
            Some(input) => {
                _ = input
                    .accept(key, json)
                    .map_err(|problem| diagnostics.error(&value.value.span, problem))
            }
        }
    }
    for (key, _) in inputs
        .entries()
        .filter(|(key, input)| !input.default.is_set() && step.with.named(key).is_none())
    {
        let problem = Problem::new(format!("playbook `{}` needs the input `{key}`", inner.name));
        diagnostics.error(
            &name.span,
            problem.help(format!("add `with = {{ {key} = \"…\" }}`")),
        );
    }
}

pub fn check_outputs(steps: &IndexMap<String, Located<StepKeys>>, diagnostics: &mut Diagnostics) {
    let mut taken: HashMap<&str, &str> = HashMap::new();
    for (id, step) in steps.iter().filter(|(_, step)| !step.for_each.is_set()) {
        let Some((name, span)) = step
            .output
            .located()
            .and_then(|output| Some((&output.fixed()?.0, &output.span)))
        else {
            continue;
        };
        let by_default = name.strip_suffix(".md").filter(|other| {
            steps
                .get(*other)
                .is_some_and(|other| !other.output.is_set())
        });
        if let Some(other) = taken.insert(name, id).or(by_default) {
            diagnostics.error(
                span,
                Problem::new(format!("step `{other}` also saves its answer as `{name}`"))
                    .help("pick another name"),
            );
        }
    }
}

/// Notes writers that the graph lets run side by side, and their scopes do not.
pub fn note_overlaps(draft: &mut Draft, diagnostics: &mut Diagnostics) {
    let scope = |step: &StepKeys| {
        let edit: Option<Option<Vec<String>>> = step.edit.get().map(|list| {
            list.0
                .iter()
                .map(|pattern| Some(pattern.fixed()?.0.clone()))
                .collect()
        });
        Some(Scope {
            edit: edit.map_or(Some(None), |edit| edit.map(Some))?,
            ..Scope::default()
        })
    };
    let writers = draft.steps.iter().enumerate().filter(|(_, (_, step))| {
        !step.repo.is_set()
            && step.may_write(draft.keys)
            && !step.for_each.is_set()
            && !step.when.is_set()
    });
    let writers: Vec<_> = writers
        .filter_map(|(position, (id, step))| Some((position, id, step, scope(step)?)))
        .take(MAX_COMPARED)
        .collect();
    for (count, (position, id, step, ours)) in writers.iter().enumerate() {
        let mut is_beside = |other: usize| {
            !draft.graph.is_upstream(other, *position) && !draft.graph.is_upstream(*position, other)
        };
        if let Some((_, other, ..)) = writers[..count]
            .iter()
            .find(|(other, _, _, theirs)| ours.may_overlap(theirs) && is_beside(*other))
        {
            let problem = Problem::new(format!(
                "`{other}` and `{id}` look parallel but will take turns, since their files may overlap"
            ));
            diagnostics.note(
                step.edit.span().unwrap_or(&step.span),
                problem
                    .help("give them `edit` lists that do not overlap, or order them with `needs`"),
            );
        }
    }
}
