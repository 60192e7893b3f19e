//! Tells the kind of a step from its keys, and refuses the keys that do not fit that kind.

use crate::document::Diagnostics;
use crate::model::{Kind, Located, Problem};
use crate::playbook::keys::{PlaybookKeys, StepKeys, ValidOn};

/// The step's kind, or `None` if its keys give no kind or two.
pub fn of(id: &str, step: &Located<StepKeys>, diagnostics: &mut Diagnostics) -> Option<Kind> {
    let keys = [
        ("role", step.role.span().or(step.roles.span()), Kind::Agent),
        ("run", step.run.span(), Kind::Command),
        ("gate", step.gate.span(), Kind::Gate),
        ("playbook", step.playbook.span(), Kind::Playbook),
    ];
    let mut given = keys
        .into_iter()
        .filter_map(|(key, span, kind)| Some((key, span?, kind)));
    let first = given.next();
    if let Some((first, ..)) = first
        && let Some((second, span, _)) = given.next()
    {
        let problem = Problem::new(format!("step `{id}` has both `{first}` and `{second}`"));
        diagnostics.error(span, problem.help("a step does one thing: split it in two"));
        return None;
    }

    let has_prompt = step.prompt.is_set() || step.template.is_set();
    let (span, problem) = match first {
        Some((_, span, Kind::Agent)) if !has_prompt => {
            let problem = Problem::new(format!("step `{id}` does not tell its agent what to do"));
            (span, problem.help("add `prompt` or `template`"))
        }
        Some((.., kind)) => return Some(kind),
        None if has_prompt => return Some(Kind::Text),
        None if step.accept.is_set() => return Some(Kind::Check),
        None => {
            let problem = Problem::new(format!("step `{id}` does nothing"));
            let help =
                "give it `role`, `run`, `gate`, `playbook`, `prompt`, `template` or `accept`";
            (&step.span, problem.help(help))
        }
    };
    // A misspelt key has been reported, and explains what is missing.
    if !step.has_unknown_key {
        diagnostics.error(span, problem);
    }
    None
}

/// Refuses each key that means nothing on this step.
pub fn check_keys_fit(
    kind: Kind,
    step: &StepKeys,
    playbook: &PlaybookKeys,
    diagnostics: &mut Diagnostics,
) {
    let kind_name = kind.name();
    for (span, valid_on) in step.given_keys() {
        if let Some(help) = why_invalid(valid_on, kind, step, playbook) {
            let key = &span.source.text[span.range.clone()];
            let problem = Problem::new(format!("`{key}` means nothing on this {kind_name} step"));
            diagnostics.error(span, problem.help(help));
        }
    }
}

/// The help to give for a key, if the step is none of those on which the key is valid.
fn why_invalid(
    valid_on: ValidOn,
    kind: Kind,
    step: &StepKeys,
    playbook: &PlaybookKeys,
) -> Option<&'static str> {
    let can_write = matches!(kind, Kind::Agent | Kind::Command | Kind::Playbook);
    let (is_valid, help) = match valid_on {
        ValidOn::Any => return None,
        ValidOn::Agent => (kind == Kind::Agent, "it is for a step with a `role`"),
        ValidOn::AgentOrText => (
            matches!(kind, Kind::Agent | Kind::Text),
            "it is for a step with a `role`, or stands alone",
        ),
        ValidOn::Gate => (kind == Kind::Gate, "it is for a step with a `gate`"),
        ValidOn::Command => (kind == Kind::Command, "it is for a step with a `run`"),
        ValidOn::Playbook => (kind == Kind::Playbook, "it is for a step with a `playbook`"),
        ValidOn::WithWork => (
            kind != Kind::Gate,
            "a person's answer settles a gate: remove it",
        ),
        ValidOn::ThatCanFail => (
            kind != Kind::Gate,
            "a gate waits for a person, and cannot fail: remove it",
        ),
        ValidOn::NotGateFanOut => (
            kind != Kind::Gate || !step.for_each.is_set(),
            "put one gate after the fan-out to revise from",
        ),
        ValidOn::WithItems => (
            step.for_each.is_set() || step.swarm.is_set(),
            "it lists the roles that the items of a `for_each`, or added tasks, may ask for",
        ),
        ValidOn::Writer if can_write => (
            !has_known_roles(step, playbook) || step.may_write(&playbook.roles),
            "it is for a writer: add `edit`, as in `edit = \"**\"`",
        ),
        ValidOn::ThatCanWrite | ValidOn::Writer => (
            can_write,
            "only an agent, a command or a playbook changes files",
        ),
    };
    (!is_valid).then_some(help)
}

fn has_known_roles(step: &StepKeys, playbook: &PlaybookKeys) -> bool {
    let is_known = |role| playbook.roles.named(role).is_some();
    step.possible_roles(&playbook.roles)
        .into_iter()
        .all(is_known)
}
