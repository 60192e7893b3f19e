use super::Step;

/// What `flow resume --from STEP --note TEXT` has asked for. It stands through any rework.
#[derive(Clone, Debug, PartialEq)]
pub struct FollowUp {
    pub note: String,
    pub steps: Vec<Step>,
}
