//! Gathers the secrets that a run's playbook, inputs and configuration give to its programs.

use super::Resolver;
use super::names::context;
use super::planning::inherited;
use crate::engine::Step;
use crate::secrets::{Secrets, is_secret_name};
use anyhow::Result;

/// Gives the secrets among flow's own variables, the run's inputs, and the `env` of its providers
/// and of the steps that have run.
pub fn secret_variables(resolver: Resolver) -> Secrets {
    let (state, definition) = (resolver.state, resolver.definition);
    let mut secrets = Secrets::of_environment();
    for (name, value) in &state.header.inputs {
        secrets.add_variable(name, value.as_str().unwrap_or_default());
    }
    for (name, value) in definition.providers.variables() {
        secrets.add_variable(name, value);
    }
    for step in state
        .all_steps()
        .filter(|&it| state[it].attempt_count() > 0)
    {
        // A step that a reload has dropped, or that flow has added itself, has no variables to render.
        _ = add_step_variables(resolver, step, &mut secrets);
    }
    secrets
}

fn add_step_variables(resolver: Resolver, step: Step, secrets: &mut Secrets) -> Result<()> {
    let instance = resolver.instance(step)?;
    let mut variables = inherited::env(resolver, &instance)?;
    variables.retain(|(name, value)| value.fixed().is_some() || is_secret_name(name));
    if variables.is_empty() {
        return Ok(());
    }
    let resolver = resolver.preview();
    let context =
        context::value_if_needed(resolver, &instance, &resolver.state[step].terms().repo)?;
    for (name, value) in variables {
        secrets.add_variable(&name, &resolver.renderer(&context).setting(&value)?);
    }
    Ok(())
}
