//! The journal's vocabulary. It is a stored format: see docs/journal.md before changing it.

use super::{Idle, Question, Spec, Terms, is_default};
use crate::project::Facts;
use crate::provider::{Session, Usage};
use crate::workspace::{Change, Footing};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub event: Event,
    /// The record's line in the journal, from 1.
    pub seq: u64,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Began(Box<Header>),
    /// A process takes the run on. Attempts that the last one left open are over.
    Opened(Box<Settings>),
    /// The playbook's own steps: at the start, and again when it is reloaded.
    Planned {
        steps: Vec<Spec>,
        /// The file that holds the playbook as it was read.
        sources: String,
        #[serde(default, skip_serializing_if = "is_default")]
        redo: Vec<String>,
        /// With a reload come new inputs, and the project as it is now.
        #[serde(default, skip_serializing_if = "is_default")]
        header: Option<Box<Header>>,
    },
    ModeChanged {
        mode: Mode,
    },
    Warned {
        message: String,
    },

    Prepared {
        step: String,
        terms: Box<Terms>,
    },
    Skipped {
        step: String,
        reason: String,
    },
    /// The step failed before any attempt, as when a template cannot be rendered.
    Refused {
        step: String,
        reason: String,
    },
    /// A fan-out gets its instances, or a `playbook` step its steps and their inputs.
    Expanded {
        step: String,
        steps: Vec<Spec>,
        #[serde(default, skip_serializing_if = "is_default")]
        with: Map<String, Value>,
    },
    /// Repeats the last attempt's number when only its verdict is missing.
    Started {
        step: String,
        attempt: u32,
    },
    /// Where the attempt works, and the snapshot that its changes are measured from.
    Placed {
        step: String,
        footing: Box<Footing>,
    },
    Talking {
        step: String,
        session: Session,
    },
    /// An agent or a judge has stopped. With an answer, that agent is not asked again.
    Replied {
        step: String,
        usage: Usage,
        #[serde(default, skip_serializing_if = "is_default")]
        session: Option<Session>,
        #[serde(default, skip_serializing_if = "is_default")]
        answer: Option<Answer>,
        #[serde(default, skip_serializing_if = "is_default")]
        judge: bool,
    },
    Measured {
        step: String,
        #[serde(flatten)]
        measure: Box<Measure>,
    },
    Ended {
        step: String,
        #[serde(flatten)]
        outcome: Outcome,
        #[serde(default, skip_serializing_if = "is_default")]
        answer: Option<Answer>,
        #[serde(default, skip_serializing_if = "is_default")]
        verdicts: Vec<Verdict>,
    },
    /// A backoff or a quota wait is over.
    Woke {
        step: String,
    },

    /// Every path has been checked, and the step's kept changes are about to be moved in.
    Landing {
        step: String,
    },
    Landed {
        step: String,
    },
    Collided {
        step: String,
        reason: String,
    },

    Asked {
        step: String,
        question: Question,
    },
    Answered {
        step: String,
        choice: String,
        #[serde(default, skip_serializing_if = "is_default")]
        note: Option<String>,
    },

    Messaged {
        from: String,
        to: String,
        text: String,
    },
    /// The step's agent has been given its messages, up to the one in that record.
    Heard {
        step: String,
        until: u64,
    },
    /// A member adds a task to the children of `step`.
    Added {
        step: String,
        task: Box<Spec>,
    },

    Suspended,
    Continued,
    Halted {
        reason: Halt,
    },
    Finished {
        status: RunStatus,
    },
    /// The process that had the run has died, and nothing of it is left.
    Abandoned,

    /// These changes, which take the run's out of the tree, are about to be made.
    Undoing {
        deltas: Vec<super::Delta>,
    },
    Undone,
}

/// What only `resume --from` changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    pub format: u32,
    pub id: String,
    pub playbook: String,
    pub task: String,
    pub inputs: Map<String, Value>,
    pub project: Facts,
    /// The other repos that could be reached.
    #[serde(skip_serializing_if = "is_default")]
    pub repos: IndexMap<String, Facts>,
    /// Conversations taken over from an earlier run.
    #[serde(skip_serializing_if = "is_default")]
    pub kept_team: Vec<Idle>,
    #[serde(skip_serializing_if = "is_default")]
    pub rehearsal: bool,
}

/// What `resume` may change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub overrides: Overrides,
    pub limits: RunLimits,
    pub team: Vec<String>,
    pub mode: Mode,
}

/// The flags that `resume` keeps unless it is given them anew.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub agents: Option<Vec<String>>,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub safe: bool,
    pub parallel: Option<usize>,
    pub budget: Option<f64>,
    pub timeout_seconds: Option<f64>,
    pub keep_team: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunLimits {
    pub parallel: usize,
    pub budget: Option<f64>,
    pub timeout_seconds: Option<f64>,
    pub max_tasks: usize,
    pub safe_below: u64,
    pub abort_below: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Normal,
    /// One agent at a time.
    Safe,
}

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
    /// Changed paths that flow cannot carry.
    #[serde(skip_serializing_if = "is_default")]
    pub unsupported: Vec<String>,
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
    Interrupted,
}

/// Holds no output of any program, which could hold secrets: `log` points to that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub reason: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub criterion: String,
    pub result: Ruling,
    pub evidence: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Passed,
    Failed,
    /// Nothing could be checked. It does not block, and is no pass.
    Unverified,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    Interrupted,
    Stopped,
    Aborted(String),
    OutOfTime,
    /// flow itself could not go on, as when the disk is full.
    Broken(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    #[default]
    Running,
    Paused,
    Succeeded,
    Failed,
    Stopped,
    Interrupted,
}

impl Event {
    /// Whether losing it to a power cut would cost money, a person's word or the user's files.
    pub fn is_precious(&self) -> bool {
        matches!(
            self,
            Self::Replied { .. }
                | Self::Answered { .. }
                | Self::Landing { .. }
                | Self::Undoing { .. }
                | Self::Added { .. }
        )
    }
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), log: None }
    }
}

impl Outcome {
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Missed { failure, .. }
            | Self::Quota { failure, .. }
            | Self::Fault(failure)
            | Self::Failed(failure) => Some(failure),
            Self::Passed | Self::Interrupted => None,
        }
    }
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Normal => "normal",
            Self::Safe => "safe",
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

impl RunStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Interrupted => "interrupted",
        }
    }
}
