//! Picks the conversation in which an agent does its work.

use crate::engine::{Phase, State, Step};
use crate::model::{Agent, Conversation, Idle, Session};
use crate::resolve::instance::StepInstance;
use std::collections::HashSet;

pub struct Choice {
    pub conversation: Conversation,
    /// Whether the conversation has worked on another task before.
    pub is_reused: bool,
}

/// `claimed` are the idle conversations that other attempts have taken, before the journal knows.
pub fn choose(
    state: &State,
    step: Step,
    instance: &StepInstance,
    agent: &Agent,
    claimed: &HashSet<String>,
) -> Choice {
    let own = |conversation| Choice {
        conversation,
        is_reused: false,
    };
    let reused = |conversation| Choice {
        conversation,
        is_reused: true,
    };
    if let Some(session) = &state[step].round.agent.session {
        return own(Conversation::Resume(session.clone()));
    }
    if state[step].starts_afresh() {
        return own(Conversation::Fresh);
    }
    if let Some(session) = continued(state, instance, agent) {
        return own(Conversation::Fork(session.clone()));
    }

    let fits = |idle: &&Idle| {
        Some(&idle.role) == agent.role.as_ref() && Some(&idle.provider) == agent.provider.as_ref()
    };
    let is_free = |idle: &&Idle| state[step].terms().reuse && !claimed.contains(&idle.session.id);
    if let Some(idle) = state.idle_conversations.iter().filter(fits).find(is_free) {
        return reused(Conversation::Resume(idle.session.clone()));
    }
    match state.header.kept_team.iter().rfind(fits) {
        // A fork leaves the team as it was kept, for further runs.
        Some(kept) => reused(Conversation::Fork(kept.session.clone())),
        None => own(Conversation::Fresh),
    }
}

/// The session of the step that `continues` names, if the same provider has done that step.
fn continued<'a>(state: &'a State, instance: &StepInstance, agent: &Agent) -> Option<&'a Session> {
    let name = instance
        .keys()
        .continues
        .get()
        .filter(|_| !instance.is_added())?;
    let source = &state[state.find(&instance.playbook.id_of(name))?];
    let is_usable = source.phase == Phase::Done && source.provider() == agent.provider.as_ref();
    source.round.agent.session.as_ref().filter(|_| is_usable)
}
