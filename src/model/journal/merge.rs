//! A merge that a run on a branch has begun, and has not committed yet.

use crate::model::{Failure, is_default};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub kind: MergeKind,
    /// What people call `theirs`, such as `origin/main`.
    pub name: String,
    /// The commit that the run was at.
    pub ours: String,
    pub theirs: String,
    /// A commit on no branch, which has git's result with its conflict markers. The run's tree is
    /// made from it, so what the merge brings in is no step's change.
    pub result: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub conflicts: Vec<String>,
    /// The id and the subject of their commits, or only of those that touched the conflicts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commits: Vec<String>,
    /// How the checks have failed on `result`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MergeKind {
    /// Work that had no commit yet moves onto `theirs`, so its commit has that one parent.
    Move,
    /// Nothing is merged. The commit `ours`, which a hook has kept from being pushed, is made again
    /// on its parent `theirs`.
    Amend,
    /// The next commit has both parents, and is made even if nobody changes a file.
    Commit,
    /// A playbook without writers looks at the result, and makes no commit for it.
    View,
}

impl Merge {
    /// Whether the next commit follows `theirs` alone.
    pub fn has_one_parent(&self) -> bool {
        matches!(self.kind, MergeKind::Move | MergeKind::Amend)
    }

    pub fn needs_mending(&self) -> bool {
        !self.conflicts.is_empty() || self.failure.is_some()
    }
}

/// The project's checks have run on a merge that flow has not kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MergeCheck {
    pub name: String,
    pub ours: String,
    pub theirs: String,
    /// It is false if a check has failed as it does on one side alone.
    pub has_passed: bool,
}
