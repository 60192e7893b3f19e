//! What the run allows of a fan-out's items.

use crate::model::{Problem, TaskRules, check_repo};
use crate::playbook::PlannedStep;
use crate::resolve::Resolver;

pub fn rules(resolver: Resolver, fan_out: &PlannedStep) -> TaskRules {
    let state = resolver.state;
    TaskRules {
        roles: fan_out
            .keys
            .offered_roles()
            .into_iter()
            .map(String::from)
            .collect(),
        repos: known_repos(resolver),
        room: state
            .settings
            .limits
            .max_tasks
            .saturating_sub(state.task_count),
        steps_so_far: state.step_count(),
        steps_of_each: fan_out.size(),
        is_contest: fan_out.keys.pick.is_set(),
    }
}

pub fn check_known_repo(resolver: Resolver, name: &str) -> Result<(), Problem> {
    check_repo(name, &known_repos(resolver))
}

/// The names of all repos, including those that are registered and cannot be reached.
fn known_repos(resolver: Resolver) -> Vec<String> {
    let header = &resolver.state.header;
    let registered = resolver.definition.config.repos.names().map(String::from);
    registered
        .chain(header.repos.keys().cloned())
        .chain([header.project.name.clone()])
        .collect()
}
