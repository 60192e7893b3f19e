use crate::engine::{Place, State, Step};
use crate::model::{Kind, WorkspaceRequest};

/// It takes only the state, so that recovery and undo need no playbook.
pub fn workspace_request(state: &State, step: Step) -> WorkspaceRequest {
    let node = &state[step];
    let detail = node.detail();
    let around = match state.place(step) {
        Place::Inside(group) => Some(Box::new(workspace_request(state, group))),
        Place::Repo(_) => None,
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
        open: detail.placement.clone(),
        kept: detail.kept.clone(),
        patch: detail.patch.clone(),
        aside: detail.aside.clone(),
        around,
    }
}
