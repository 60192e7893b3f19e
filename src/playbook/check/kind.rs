//! Tells the kind of a step from its keys, and says which kinds of step take which key.

use crate::document::Diagnostics;
use crate::model::{Kind, Located, Problem, Span};
use crate::playbook::keys::{PlaybookKeys, StepKeys};

/// `None` if its keys give no kind, or two.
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

pub fn check_keys_fit(
    kind: Kind,
    step: &StepKeys,
    playbook: &PlaybookKeys,
    diagnostics: &mut Diagnostics,
) {
    let kind_name = kind.name();
    let mut refuse = |keys: &[Option<&Span>], help: &str| {
        for span in keys.iter().flatten() {
            let key = &span.source.text[span.range.clone()];
            let problem = Problem::new(format!("`{key}` means nothing on this {kind_name} step"));
            diagnostics.error(span, problem.help(help));
        }
    };
    if kind != Kind::Agent {
        let keys = [
            step.provider.span(),
            step.model.span(),
            step.tools.span(),
            step.max_turns.span(),
            step.continues.span(),
            step.reuse.span(),
            step.raw.span(),
            step.fresh.span(),
            step.swarm.span(),
        ];
        refuse(&keys, "it is for a step with a `role`");
    }
    if !matches!(kind, Kind::Agent | Kind::Text) {
        let keys = [step.prompt.span(), step.template.span()];
        refuse(&keys, "it is for a step with a `role`, or stands alone");
    }
    if kind != Kind::Gate {
        let keys = [step.show.span(), step.choices.span(), step.optional.span()];
        refuse(&keys, "it is for a step with a `gate`");
    }
    if kind != Kind::Command {
        refuse(&[step.finally.span()], "it is for a step with a `run`");
    }
    if kind != Kind::Playbook {
        refuse(&[step.with.span()], "it is for a step with a `playbook`");
    }
    if kind == Kind::Gate {
        let keys = [
            step.dir.span(),
            step.accept.span(),
            step.schema.span(),
            step.rework.span(),
            step.retries.span(),
            step.hint.span(),
        ];
        refuse(&keys, "a person's answer settles a gate: remove it");
        let keys = [step.env.span(), step.timeout.span(), step.on_failure.span()];
        let help = "a gate waits for a person, and cannot fail: remove it";
        refuse(&keys, help);
    }
    if kind == Kind::Gate && step.for_each.is_set() {
        let help = "put one gate after the fan-out to revise from";
        refuse(&[step.revise.span()], help);
    }
    if !step.for_each.is_set() && !step.swarm.is_set() {
        let help = "it lists the roles that the items of a `for_each`, or added tasks, may ask for";
        refuse(&[step.roles.span()], help);
    }
    if !matches!(kind, Kind::Agent | Kind::Command | Kind::Playbook) {
        let help = "only an agent, a command or a playbook changes files";
        refuse(&[step.edit.span(), step.protect.span()], help);
    } else if has_known_roles(step, playbook) && !step.may_write(&playbook.roles) {
        let help = "it is for a writer: add `edit`, as in `edit = \"**\"`";
        refuse(&[step.protect.span()], help);
    }
}

fn has_known_roles(step: &StepKeys, playbook: &PlaybookKeys) -> bool {
    let is_known = |role| playbook.roles.named(role).is_some();
    step.possible_roles(&playbook.roles)
        .into_iter()
        .all(is_known)
}
