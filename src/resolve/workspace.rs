use crate::engine::{Destination, State, Step};
use crate::model::{Kind, WorkspaceRequest};

/// It takes only the state, so that recovery and undo need no playbook.
pub fn workspace_request(state: &State, step: Step) -> WorkspaceRequest {
    let node = &state[step];
    let files = &node.history.files;
    let around = match state.destination(step) {
        Destination::Inside(group) => Some(Box::new(workspace_request(state, group))),
        Destination::Repo(_) => None,
    };
    WorkspaceRequest {
        step: node.id().into(),
        number: step.number(),
        attempt: node.attempt_count(),
        terms: node.terms().clone(),
        is_group: node.spec.kind == Kind::Playbook,
        head: state
            .branches
            .get(&node.terms().repo)
            .map(|branch| branch.tip.clone()),
        open: files.placement.clone(),
        kept: node.round.work.unlanded.clone(),
        patch: files.patch.clone(),
        aside: files.set_aside.clone(),
        around,
    }
}
