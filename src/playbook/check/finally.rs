//! The rules for a step with `finally`, which runs when all other steps have ended.

use crate::document::Diagnostics;
use crate::model::{Located, Problem};
use crate::playbook::Plan;
use crate::playbook::keys::StepKeys;
use indexmap::IndexMap;

pub fn check(steps: &IndexMap<String, Located<StepKeys>>, diagnostics: &mut Diagnostics) {
    let is_finally = |id: &str| steps.get(id).is_some_and(|step| step.finally.is_true());
    for step in steps.values() {
        if step.finally.is_true() {
            check_keys(step, diagnostics);
            continue;
        }
        for need in step.needs.items().iter().filter(|need| is_finally(need)) {
            let problem = Problem::new(format!(
                "`{}` has `finally`, so it runs after all other steps",
                need.value
            ));
            let help = "take it out of `needs`, or give this step `finally` too";
            diagnostics.error(&need.span, problem.help(help));
        }
    }
}

fn check_keys(step: &StepKeys, diagnostics: &mut Diagnostics) {
    let keys = [
        ("for_each", step.for_each.span()),
        ("edit", step.edit.span()),
        ("accept", step.accept.span()),
        ("revise", step.revise.span()),
    ];
    for (key, span) in keys {
        if let Some(span) = span {
            let problem = Problem::new(format!("a step with `finally` cannot have `{key}`"));
            let help = "it is one plain command, since it also runs when the run is cut short";
            diagnostics.error(span, problem.help(help));
        }
    }
}

/// Refuses `finally` in an inner playbook, whose steps can be dropped or redone while the run goes
/// on.
pub fn check_inner(name: &Located<String>, inner: &Plan, diagnostics: &mut Diagnostics) {
    if let Some(step) = inner
        .steps
        .values()
        .find(|step| step.keys.finally.is_true())
    {
        let problem = Problem::new(format!(
            "`{}` cannot run as a step, since its step `{}` has `finally`",
            name.value, step.id
        ));
        let help = "move that step into this playbook, or use `extends`";
        diagnostics.error(&name.span, problem.help(help));
    }
}
