use super::Step;
use crate::model::Change;
use std::path::PathBuf;

/// A landing that has begun and not ended.
#[derive(Clone, Debug, PartialEq)]
pub struct PendingLanding {
    pub step: Step,
    pub changes: Vec<Change>,
    /// The worktree of a `playbook` step that the work goes into. A redo meanwhile does not change
    /// it.
    pub worktree: Option<PathBuf>,
}
