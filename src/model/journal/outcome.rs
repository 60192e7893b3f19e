//! What an attempt comes to. Stored in the journal, like an event.

use crate::model::{Change, Fallback, is_default};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The most that flow keeps as a step's `text`.
pub const MAX_ANSWER: usize = 4 << 20;

/// A file in the run's folder. An empty answer has none until something asks for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub file: String,
    pub bytes: u64,
}

/// What changed during one attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measure {
    /// In place, this attempt's changes. In a worktree, all that the step has to land.
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<Change>,
    /// Where `changes` can be read, while they have not landed.
    #[serde(skip_serializing_if = "is_default")]
    pub patch: Option<String>,
    /// Paths that a writer may not change, or any that changed under an agent that is no writer.
    #[serde(skip_serializing_if = "is_default")]
    pub strayed: Vec<String>,
    /// Holds what was taken out of a worktree.
    #[serde(skip_serializing_if = "is_default")]
    pub strayed_patch: Option<String>,
    /// What was done to git's own state, such as "HEAD moved".
    #[serde(skip_serializing_if = "is_default")]
    pub meddled: Option<String>,
    /// Holds the work that was stashed in a worktree, or committed there and left behind.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden_patch: Option<String>,
    /// Changed paths that flow cannot carry.
    #[serde(skip_serializing_if = "is_default")]
    pub unsupported: Vec<String>,
    /// Ignored files and folders that were taken out of a worktree, since they will not land.
    #[serde(skip_serializing_if = "is_default")]
    pub aside: Vec<String>,
    /// What has changed under a reader with `shell` while no command ran. Undo takes it back.
    #[serde(skip_serializing_if = "is_default")]
    pub suspected: Vec<Change>,
    /// Holds the changes that came after a crash had cut the step short, and so may be anyone's.
    #[serde(skip_serializing_if = "is_default")]
    pub later_patch: Option<String>,
    /// Whether the step had no way to change a file, so that `strayed` is someone else's doing.
    #[serde(skip_serializing_if = "is_default")]
    pub bystander: bool,
    /// Whether the worktree was deleted, so that nothing could be measured.
    #[serde(skip_serializing_if = "is_default")]
    pub lost: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    /// A criterion did not hold. With `own` the step itself gets it back, whatever its `revise`.
    Missed {
        #[serde(flatten)]
        failure: Failure,
        own: bool,
    },
    /// Worth one of the step's `retries`.
    Fault(Failure),
    Quota {
        #[serde(flatten)]
        failure: Failure,
        until: Timestamp,
    },
    Failed(Failure),
    /// Its workspace could not be made ready. That is no attempt of the agent's.
    Unready(Failure),
    Interrupted,
}

/// Holds no output of any program, which could hold secrets: `log` points to that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fallback: Option<Box<Fallback>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub criterion: String,
    pub result: Ruling,
    pub evidence: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Option<String>,
    /// Whether the check also fails without the run's changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preexisting: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Passed,
    Failed,
    /// Nothing could be checked. It does not block, and is no pass.
    Unverified,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            log: None,
            fallback: None,
        }
    }

    pub fn with_log(self, log: Option<String>) -> Self {
        Self { log, ..self }
    }
}

impl Outcome {
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Missed { failure, .. }
            | Self::Quota { failure, .. }
            | Self::Fault(failure)
            | Self::Unready(failure)
            | Self::Failed(failure) => Some(failure),
            Self::Passed | Self::Interrupted => None,
        }
    }
}

impl Ruling {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unverified => "unverified",
        }
    }
}

impl Verdict {
    pub fn new(criterion: impl Into<String>, result: Ruling, evidence: impl Into<String>) -> Self {
        Self {
            criterion: criterion.into(),
            result,
            evidence: evidence.into(),
            log: None,
            preexisting: false,
        }
    }
}
