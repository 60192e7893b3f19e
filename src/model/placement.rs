use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// Tells the journal where an attempt works, and where the base is that its changes are measured
/// from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub worktree: Option<PathBuf>,
    /// Only in an older journal, whose snapshots were trees of git.
    #[serde(default)]
    pub tree: String,
    /// The name of the base's file.
    pub notes: String,
    /// The branch that the checkout was on, for work that will land there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}
