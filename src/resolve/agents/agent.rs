//! Which agent does a step's work, and which judges it.

use super::role;
use crate::model::{Agent, DEFAULT_TIMEOUT, Kind, Tool};
use crate::resolve::Resolver;
use crate::resolve::instance::StepInstance;
use crate::resolve::planning::inherited;
use crate::template::Renderer;
use anyhow::Result;

/// The agent of the step's role, with what the step overrides.
pub fn of_step(resolver: Resolver, instance: &StepInstance, renderer: Renderer) -> Result<Agent> {
    let keys = instance.keys();
    let lenient = resolver.lenient_with(instance);
    let name = role::name(resolver, instance, renderer)?;
    let mut agent = role::agent(resolver, instance, name, renderer)?;
    let own = |key| -> Result<Option<String>> {
        Ok(lenient
            .soften(renderer.one(key))?
            .filter(|name: &String| !name.is_empty()))
    };
    let provider = own(&keys.provider)?;
    let model = own(&keys.model)?;
    // `--provider` and `--model` would make a contest's entrants all alike.
    let is_spared = keys.pick.is_set();
    let overrides = &resolver.state.settings.overrides;
    if let Some(provider) = &provider {
        let flag = overrides.provider.as_ref().filter(|_| !is_spared);
        agent.provider = resolver
            .definition
            .providers
            .choose(Some(flag.unwrap_or(provider)));
    }
    if provider.is_some() || model.is_some() {
        let flag = overrides.model.clone().filter(|_| !is_spared);
        let tier = flag.or(model).or(agent.tier.take());
        role::give_model(resolver, &mut agent, tier);
    }
    if let Some(tools) = resolver.soften(renderer.list(&keys.tools))? {
        agent.tools = tools;
    }
    if let Some(timeout) = inherited::timeout(resolver, instance, renderer)? {
        agent.timeout = timeout;
    }
    if instance.is_barred_from_editing() {
        agent.tools.retain(|tool| *tool != Tool::Edit);
    }
    if let Some(turns) = lenient.soften(renderer.one(&keys.max_turns))? {
        agent.max_turns = turns.0;
    } else if !role::limits_turns(instance, &agent) {
        // A step with `edit` is a writer even if it only has a shell to write with.
        agent.max_turns = if keys.edit.is_set() && !instance.is_barred_from_editing() {
            role::WRITER_TURNS
        } else {
            role::default_turns(&agent.tools)
        };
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
    let mut agent = match role {
        None if instance.step.kind == Kind::Agent => Agent {
            role: None,
            max_turns: role::READER_TURNS,
            timeout: DEFAULT_TIMEOUT,
            ..of_step(resolver, instance, renderer)?
        },
        role => role::agent(resolver, instance, role.cloned(), renderer)?,
    };
    agent.tools = vec![Tool::Read];
    if !role::limits_turns(instance, &agent) {
        agent.max_turns = role::READER_TURNS;
    }
    Ok(agent)
}
