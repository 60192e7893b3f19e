//! The agent that a role stands for.

use crate::model::{Agent, DEFAULT_TIMEOUT, Problem, Tool};
use crate::playbook::RoleKeys;
use crate::resolve::Resolver;
use crate::resolve::instance::StepInstance;
use crate::template::Renderer;
use anyhow::Result;

/// The turns of an agent whose role and step set no limit. A real task often takes 50 to 80.
pub const READER_TURNS: u32 = 60;
pub const WRITER_TURNS: u32 = 200;

pub fn default_turns(tools: &[Tool]) -> u32 {
    if tools.contains(&Tool::Edit) {
        WRITER_TURNS
    } else {
        READER_TURNS
    }
}

/// Whether the agent's role has a `max_turns` of its own.
pub fn limits_turns(instance: &StepInstance, agent: &Agent) -> bool {
    let role = agent.role.as_ref().and_then(|it| instance.plan().role(it));
    role.is_some_and(|keys| keys.max_turns.is_set())
}

/// The name of the item's role, or else of the step's.
pub fn name(
    resolver: Resolver,
    instance: &StepInstance,
    renderer: Renderer,
) -> Result<Option<String>> {
    let keys = instance.keys();
    let mut name = match &instance.task.role {
        Some(role) => Some(role.clone()),
        None => resolver.soften(renderer.one(&keys.role))?,
    };
    if name.is_none() && instance.item.is_some() {
        name = keys.roles.items().first().map(|role| role.value.clone());
    }
    match name {
        Some(name) if instance.plan().role(&name).is_none() => {
            let problem = Problem::unknown("role", &name, instance.plan().keys.roles.names());
            resolver.soften(Err(problem.into()))
        }
        name => Ok(name),
    }
}

/// The agent of a role. With no role, the agent has flow's defaults.
pub fn agent(
    resolver: Resolver,
    instance: &StepInstance,
    name: Option<String>,
    renderer: Renderer,
) -> Result<Agent> {
    let plan = instance.plan();
    let no_keys = RoleKeys::default();
    let keys = name
        .as_ref()
        .and_then(|name| plan.role(name))
        .unwrap_or(&no_keys);
    let subagent = name.as_ref().and_then(|name| plan.subagents.get(name));
    let tools = resolver
        .soften(renderer.list(&keys.tools))?
        .or_else(|| subagent?.tools.clone())
        .unwrap_or_else(|| vec![Tool::Read]);
    let provider = resolver
        .soften(renderer.one(&keys.provider))?
        .filter(|name| !name.is_empty());
    let max_turns = resolver.soften(renderer.one(&keys.max_turns))?;
    let mut agent = Agent {
        role: name,
        provider: resolver.provider(provider.as_ref()),
        tier: None,
        model: None,
        price: None,
        fallback: resolver
            .soften(renderer.list(&keys.fallback))?
            .unwrap_or_default(),
        effort: resolver.soften(renderer.one(&keys.effort))?,
        max_turns: max_turns.map_or(default_turns(&tools), |turns| turns.0),
        tools,
        timeout: resolver
            .soften(renderer.one(&keys.timeout))?
            .unwrap_or(DEFAULT_TIMEOUT),
    };
    let model = resolver
        .soften(renderer.one(&keys.model))?
        .filter(|model| !model.is_empty());
    let flag = resolver.state.settings.overrides.model.clone();
    give_model(
        resolver,
        &mut agent,
        flag.or(model).or_else(|| subagent?.model.clone()),
    );
    Ok(agent)
}

/// Gives the agent a model, with the provider's own name for it and its price.
pub fn give_model(resolver: Resolver, agent: &mut Agent, model: Option<String>) {
    let definition = resolver.definition;
    let provider = agent.provider.as_deref().unwrap_or_default();
    agent.tier = model;
    agent.model = agent
        .tier
        .as_ref()
        .and_then(|tier| definition.providers.model(provider, tier));
    agent.price = agent
        .model
        .as_ref()
        .and_then(|model| definition.config.price(model));
}
