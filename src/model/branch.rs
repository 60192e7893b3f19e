//! The branch that a run works on. Stored in the journal, like an event.

use super::is_default;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Branch {
    pub name: String,
    /// One for each repo in which the run has a tree, the project's first.
    pub starts: Vec<BranchStart>,
}

/// Where the branch starts in one repo.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchStart {
    #[serde(skip_serializing_if = "is_default")]
    pub repo: Option<String>,
    pub commit: String,
    /// The full name of the ref that a new branch starts from, such as `refs/heads/main`.
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<String>,
    /// Whether the repo had no such branch when the run began.
    pub is_new: bool,
    /// Of `commit` and those just before it, which show the style of the repo's log.
    #[serde(skip_serializing_if = "is_default")]
    pub subjects: Vec<String>,
}

impl Branch {
    pub fn start(&self, repo: Option<&str>) -> Option<&BranchStart> {
        let mut starts = self.starts.iter();
        starts.find(|start| start.repo.as_deref() == repo)
    }
}

/// What is left of a commit once it has been rebased or amended, and git has dropped the original.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fingerprint {
    /// The author's date, in seconds since 1970.
    pub authored: i64,
    /// A digest of the subject.
    pub subject: String,
    /// A digest of the changed paths, with both versions of each.
    pub changes: String,
}

impl Fingerprint {
    /// A rebase keeps the subject, and an amendment of the message keeps the changes.
    pub fn matches(&self, other: &Self) -> bool {
        self.authored == other.authored
            && (self.subject == other.subject || self.changes == other.changes)
    }
}
