use super::Step;
use crate::model::RunStatus;

/// The end of a run, while its `finally` steps are at work.
#[derive(Clone, Debug, PartialEq)]
pub struct Closing {
    /// How the other steps have ended.
    pub(super) status: RunStatus,
    /// Those to run, in order.
    pub(super) steps: Vec<Step>,
}
