//! Which agent does a step's work, and which judges it.

use super::instance::StepInstance;
use super::{Resolver, inherited, role};
use crate::model::{Agent, DEFAULT_TIMEOUT, Kind, Tool};
use crate::template::Renderer;
use anyhow::Result;

/// Its role's agent, with what the step overrides.
pub fn of_step(resolver: Resolver, instance: &StepInstance, renderer: Renderer) -> Result<Agent> {
    let keys = instance.keys();
    let lenient = resolver.lenient_with(instance);
    let name = role::name(resolver, instance, renderer)?;
    let mut agent = role::agent(resolver, instance, name, renderer)?;
    if let Some(model) = lenient
        .soften(renderer.one(&keys.model))?
        .filter(|model| !model.is_empty())
    {
        role::give_model(resolver, &mut agent, Some(model));
    }
    if let Some(tools) = resolver.soften(renderer.list(&keys.tools))? {
        agent.tools = tools;
    }
    if let Some(turns) = lenient.soften(renderer.one(&keys.max_turns))? {
        agent.max_turns = turns.0;
    }
    if let Some(timeout) = inherited::timeout(resolver, instance, renderer)? {
        agent.timeout = timeout;
    }
    if instance.is_barred_from_editing() {
        agent.tools.retain(|tool| *tool != Tool::Edit);
    }
    Ok(agent)
}

/// A judge has its role's agent, or else the step's, and can only read.
pub fn of_judge(
    resolver: Resolver,
    instance: &StepInstance,
    role: Option<&String>,
    renderer: Renderer,
) -> Result<Agent> {
    let agent = match role {
        None if instance.step.kind == Kind::Agent => Agent {
            role: None,
            max_turns: role::DEFAULT_MAX_TURNS,
            timeout: DEFAULT_TIMEOUT,
            ..of_step(resolver, instance, renderer)?
        },
        role => role::agent(resolver, instance, role.cloned(), renderer)?,
    };
    Ok(Agent {
        tools: vec![Tool::Read],
        ..agent
    })
}
