//! What a run's task was taken from. Stored in the journal, like an event.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Ticket {
    Issue {
        number: u64,
        /// As a pull request refers to it: `#412`, or `acme/plans#412` in another project.
        name: String,
        url: Option<String>,
    },
    PullRequest {
        number: u64,
        url: String,
        /// The branch that it is against.
        base: String,
        /// The remote that has its branch. `None` for someone else's fork.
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
