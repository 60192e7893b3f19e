//! Checks a playbook's inputs, and the values that a step gives to those of an inner playbook.

use super::identifier::check_name;
use crate::document::Diagnostics;
use crate::model::{Located, Problem};
use crate::playbook::Plan;
use crate::playbook::keys::{InputKeys, StepKeys};
use crate::template::is_template;

pub fn check_input(name: &str, input: &Located<InputKeys>, diagnostics: &mut Diagnostics) {
    check_name("an input", name, &input.span, &["task"], diagnostics);
    // The choices of a list are its items, so they are no values of the input.
    let is_list = input.default.get().is_some_and(serde_json::Value::is_array);
    let choices = if is_list { &[] } else { input.choices.items() };
    for value in input.default.located().into_iter().chain(choices) {
        if let Err(problem) = input.check(name, value.value.clone()) {
            diagnostics.error(&value.span, problem);
        }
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
        let Some(input) = inputs.named(key) else {
            diagnostics.unknown(&value.span, "input", key, inputs.names().chain(["task"]));
            continue;
        };
        let json = value.to_json();
        if !is_template(&json.to_string())
            && let Err(problem) = input.accept(key, json)
        {
            diagnostics.error(&value.value.span, problem);
        }
    }
    for (key, input) in inputs.entries() {
        if !input.default.is_set() && step.with.named(key).is_none() {
            let message = format!("playbook `{}` needs the input `{key}`", inner.name);
            let help = format!("add `with = {{ {key} = \"…\" }}`");
            diagnostics.error(&name.span, Problem::new(message).help(help));
        }
    }
}
