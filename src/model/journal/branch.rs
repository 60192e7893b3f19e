//! The branch that a run works on, the issue that it came from, and its pull request.

use crate::model::{RepoId, is_default};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Branch {
    pub name: String,
    /// The start in each repo in which the run has a tree, the project's first.
    pub starts: Vec<BranchStart>,
}

/// Where the branch starts in one repo.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct BranchStart {
    #[serde(skip_serializing_if = "is_default")]
    pub repo: RepoId,
    pub commit: String,
    /// The full name of the ref that a new branch starts from, such as `refs/heads/main`.
    #[serde(skip_serializing_if = "is_default")]
    pub base: Option<String>,
    /// Whether the repo had no such branch when the run began.
    pub is_new: bool,
    /// The subjects of `commit` and the commits just before it, which show the style of the log.
    #[serde(skip_serializing_if = "is_default")]
    pub subjects: Vec<String>,
}

impl Branch {
    pub fn start(&self, repo: &RepoId) -> Option<&BranchStart> {
        let mut starts = self.starts.iter();
        starts.find(|start| start.repo == *repo)
    }
}

/// Identifies a commit even after it has been rebased or amended, and git has dropped the original.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ticket {
    Issue {
        number: u64,
        /// The issue as a pull request refers to it: `#412`, or `acme/plans#412` in another
        /// project.
        name: String,
        url: Option<String>,
    },
    PullRequest {
        number: u64,
        url: String,
        /// The branch that the pull request is against.
        base: String,
        /// The remote that has the pull request's branch. `None` for someone else's fork.
        remote: Option<String>,
    },
}

impl Ticket {
    pub fn number(&self) -> u64 {
        match self {
            Self::Issue { number, .. } | Self::PullRequest { number, .. } => *number,
        }
    }

    /// `issue-412` or `pr-431`, as in a run's id.
    pub fn label(&self) -> String {
        match self {
            Self::Issue { number, .. } => format!("issue-{number}"),
            Self::PullRequest { number, .. } => format!("pr-{number}"),
        }
    }

    pub fn is_from_fork(&self) -> bool {
        matches!(self, Self::PullRequest { remote: None, .. })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub url: String,
}
