//! Picks who does an agent's work now: its role's own provider, or one of its `fallback`.

use crate::engine::Step;
use crate::model::{Agent, Candidate, TIERS};
use crate::resolve::Resolver;

/// The fallbacks that can take over from the agent, each once and with its model in its provider's
/// terms. A shared playbook may name a program that this user does not have.
pub fn usable(resolver: Resolver, agent: &Agent) -> Vec<Candidate> {
    let providers = &resolver.definition.providers;
    if providers.scripted().is_some() {
        return Vec::new();
    }
    // Only a tier means something to another provider.
    let tier = agent.tier.as_deref().filter(|tier| TIERS.contains(tier));
    let mut usable = Vec::new();
    for Candidate { provider, model } in &agent.fallback {
        let model = model.as_deref().or(tier);
        let candidate = Candidate {
            provider: provider.clone(),
            model: model.and_then(|model| providers.model(provider, model)),
        };
        let is_new = Some(&candidate) != agent.candidate().as_ref() && !usable.contains(&candidate);
        if is_new && (resolver.has_workers() || providers.locate(provider).is_ok()) {
            usable.push(candidate);
        }
    }
    usable
}

/// The agent that does the step's next attempt.
pub fn worker(resolver: Resolver, step: Step, agent: Agent) -> Agent {
    let stand_in = resolver.state[step].history.fallbacks.active().cloned();
    take_over(resolver, step, agent, stand_in)
}

/// The agent that judges next: the first of `agent` and its fallbacks that has not given up in this
/// step.
pub fn judge(resolver: Resolver, step: Step, agent: Agent) -> Agent {
    let is_spent =
        |candidate: &Candidate| resolver.state[step].history.fallbacks.has_failed(candidate);
    let stand_in = if agent.candidate().as_ref().is_some_and(is_spent) {
        let mut candidates = usable(resolver, &agent).into_iter();
        candidates.find(|candidate| !is_spent(candidate))
    } else {
        None
    };
    take_over(resolver, step, agent, stand_in)
}

/// The same agent with the candidate's provider and model.
pub fn as_candidate(resolver: Resolver, agent: &Agent, candidate: Candidate) -> Agent {
    let config = &resolver.definition.config;
    Agent {
        provider: Some(candidate.provider),
        tier: None,
        price: candidate
            .model
            .as_ref()
            .and_then(|model| config.price(model)),
        model: candidate.model,
        ..agent.clone()
    }
}

/// Switches the agent to the fallback, if one is given, and keeps only the fallbacks that are still
/// to be tried.
fn take_over(resolver: Resolver, step: Step, agent: Agent, stand_in: Option<Candidate>) -> Agent {
    let mut fallback = usable(resolver, &agent);
    fallback.retain(|candidate| {
        Some(candidate) != stand_in.as_ref()
            && !resolver.state[step].history.fallbacks.has_failed(candidate)
    });
    let agent = match stand_in {
        Some(stand_in) => as_candidate(resolver, &agent, stand_in),
        None => agent,
    };
    Agent { fallback, ..agent }
}
