//! Which attempts go to workers.

use super::Resolver;
use super::instance::StepInstance;
use crate::engine::Step;
use crate::model::{Kind, Terms};

pub fn is_remote(resolver: Resolver, step: Step) -> bool {
    let terms = resolver.state[step].terms();
    resolver.has_workers()
        && terms.workspace.is_own_worktree()
        && resolver
            .instance(step)
            .is_ok_and(|instance| may_travel(&instance, terms))
}

/// Whether the step can run on a worker. A worker only gets the step's own repo, so a reader whose
/// templates read `repos` stays here.
pub fn may_travel(instance: &StepInstance, terms: &Terms) -> bool {
    let surveys_repos =
        instance.step.reads.repos && terms.repo.is_project() && terms.scope().is_none();
    match instance.step.kind {
        Kind::Agent => !surveys_repos,
        Kind::Command => terms.scope().is_some(),
        _ => false,
    }
}
