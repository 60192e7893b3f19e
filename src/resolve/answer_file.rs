//! Names the file in the run's folder that gets a step's answer.

use super::instance::StepInstance;
use crate::engine::{State, Step};
use crate::model::{file_stem, is_reserved};
use crate::template::Renderer;
use anyhow::{Result, bail};

/// An `output` that is written out stands for each instance, and for each use of an inner playbook,
/// so their ids go into it.
pub fn name(
    state: &State,
    step: Step,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<String> {
    let output = &instance.keys().output;
    let stem = |id: &str| file_stem(id, step.number());
    let given = if instance.is_added() {
        None
    } else {
        renderer.one(output)?
    };
    let Some(mut name) = given.map(|name| name.0) else {
        let name = format!("{}.md", stem(&instance.id));
        return Ok(if is_reserved(&name) {
            format!("{}.answer.md", instance.id)
        } else {
            name
        });
    };

    let is_computed = output.get().is_some_and(|output| output.fixed().is_none());
    if let Some(item) = instance.item.as_ref().filter(|_| !is_computed) {
        let extension = name.rfind('.').unwrap_or(name.len());
        name.insert_str(extension, &stem(&format!("[{}]", item.id)));
    }
    name.insert_str(0, &stem(&instance.playbook.prefix));

    let has_that_file = |&other: &Step| {
        other != step
            && state[other]
                .round
                .answer
                .as_ref()
                .is_some_and(|answer| answer.file == name)
    };
    if is_computed && let Some(other) = state.all_steps().find(has_that_file) {
        bail!(
            "step `{}` has already saved its answer as `{name}`; give each its own `output`",
            state[other].id()
        );
    }
    Ok(name)
}
