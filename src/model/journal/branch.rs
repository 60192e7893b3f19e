//! The branch that a run works on, the issue that it came from, and its pull request.

use crate::model::{RepoId, is_default};
use jiff::Timestamp;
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
    /// The commit that the branch had on the remote when the run began, if flow has looked.
    #[serde(skip_serializing_if = "is_default")]
    pub on_remote: Option<String>,
    /// Whether the work goes onto the tip that `base` has on the remote, until its first commit.
    #[serde(skip_serializing_if = "is_default")]
    pub follows_base: bool,
    /// Whether the run has nothing to do unless merging the pull request's base goes wrong.
    #[serde(skip_serializing_if = "is_default")]
    pub is_only_for_merge: bool,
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
        /// `None` for a key such as `ENG-123`.
        number: Option<u64>,
        /// The issue as a pull request refers to it: `#412`, `acme/plans#412` in another project,
        /// or its key in another tracker.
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
        /// What the task asks for, in the order of its numbers.
        #[serde(default, skip_serializing_if = "is_default")]
        items: Vec<ReviewItem>,
    },
}

/// What `flow watch` has started a run for, and which of the forge's text the run may take.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Assignment {
    /// The watcher finds its run by this id.
    pub job: String,
    /// When someone with write access labelled the issue.
    pub labelled: Timestamp,
    /// A digest of the issue's title and body, as that person has approved them.
    pub text: String,
    /// The ids of the comments that the watcher has acted on itself.
    pub heeded: Vec<String>,
}

/// A thread with new comments, or a failed check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReviewItem {
    /// It reads as `ann, on notes:2` or `the check lint`.
    pub label: String,
    /// Where a reply goes. `None` means the conversation.
    pub thread: Option<String>,
    /// The ids of the new comments. A check has none.
    pub comments: Vec<String>,
}

impl Ticket {
    pub fn number(&self) -> Option<u64> {
        match self {
            Self::Issue { number, .. } => *number,
            Self::PullRequest { number, .. } => Some(*number),
        }
    }

    pub fn items(&self) -> &[ReviewItem] {
        match self {
            Self::Issue { .. } => &[],
            Self::PullRequest { items, .. } => items,
        }
    }

    /// `issue-412` or `pr-431`, as in a run's id.
    pub fn label(&self) -> String {
        match self {
            Self::Issue {
                number: Some(number),
                ..
            } => format!("issue-{number}"),
            Self::Issue { name, .. } => format!("issue-{}", name.to_lowercase()),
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullRequestState {
    #[default]
    Open,
    Merged,
    Closed,
}

impl PullRequestState {
    pub fn of(is_open: bool, is_merged: bool) -> Self {
        match (is_open, is_merged) {
            (_, true) => Self::Merged,
            (true, false) => Self::Open,
            (false, false) => Self::Closed,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Merged => "merged",
            Self::Closed => "closed",
        }
    }
}
