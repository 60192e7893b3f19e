//! The events of the journal. They are a stored format: see docs/journal.md before changing them.

use crate::model::{
    Answer, Change, Delta, Failure, Fingerprint, Header, Measure, Merge, MergeCheck, Mode, Outcome,
    Placement, PullRequest, Question, RepoId, Session, Settings, Spec, Terms, Usage, Verdict,
    is_default,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::PathBuf;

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
    /// A process takes over the run. Any attempt that the previous process left open is over.
    Opened(Box<Settings>),
    /// The run gets the playbook's own steps, at its start and again when the playbook is reloaded.
    Planned {
        steps: Vec<Spec>,
        /// The file that holds the playbook as it was read.
        sources: String,
        #[serde(default, skip_serializing_if = "is_default")]
        redo: Vec<String>,
        /// What a person asks of the steps that are redone.
        #[serde(default, skip_serializing_if = "is_default")]
        note: Option<String>,
        /// On a reload, the new inputs and the project as it is now.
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
    /// An attempt starts. It repeats the last attempt's number when only the verdict is missing.
    Started {
        step: String,
        attempt: u32,
    },
    /// Where the attempt works, and the snapshot that its changes are measured from.
    Placed {
        step: String,
        #[serde(rename = "footing")]
        placement: Box<Placement>,
    },
    /// The attempt is about to be sent to a worker, under this id in Temporal. It gets no `Placed`.
    Dispatched {
        step: String,
        activity: String,
        /// The branch that the checkout is on, for work that will land there.
        #[serde(default, skip_serializing_if = "is_default")]
        branch: Option<String>,
    },
    Taken {
        step: String,
        worker: String,
    },
    Talking {
        step: String,
        session: Session,
    },
    /// An agent or a judge has stopped. If it gave an answer, it is not asked again.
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
    /// A criterion or an install has changed files of the step's work since it was measured.
    Amended {
        step: String,
        changes: Vec<Change>,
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
    /// `winner` wins the contest `step`. A person's pick is recorded as `Answered` instead.
    Picked {
        step: String,
        winner: String,
        reason: String,
    },
    /// The step could start, but the machine already runs as many agents as `max_agents` allows.
    #[serde(rename = "crowded")]
    AgentLimitReached {
        step: String,
        max_agents: usize,
    },
    /// The machine has room for another agent again.
    #[serde(rename = "uncrowded")]
    AgentLimitLifted,
    /// A backoff or a quota wait is over.
    Woke {
        step: String,
    },

    /// Every path has been checked, and the step's unlanded changes are about to be moved in.
    Landing {
        step: String,
        /// The changes that are moved in instead, if the step's had to be merged with someone
        /// else's.
        #[serde(default, skip_serializing_if = "is_default")]
        changes: Option<Vec<Change>>,
    },
    Landed {
        step: String,
    },
    /// The landing has been taken back, and none of it is in the tree.
    Unlanded {
        step: String,
    },
    Collided {
        step: String,
        reason: String,
        /// The work fits, but could not be written. A retry lands it as it is.
        #[serde(default, skip_serializing_if = "is_default")]
        hindered: bool,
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
    /// Nobody is there to answer the agent's question, so the step's `on_failure` applies.
    Unanswered {
        step: String,
    },
    /// A person has changed the step's answer at a gate.
    Edited {
        step: String,
        answer: Answer,
        digest: String,
        /// The text steps that were made from the old answer.
        #[serde(default, skip_serializing_if = "is_default")]
        redo: Vec<String>,
    },

    Messaged {
        from: String,
        to: String,
        text: String,
    },
    /// The step's agent has been given its messages, up to the one in record `until`.
    Heard {
        step: String,
        until: u64,
    },
    /// A member adds a task to the children of `step`.
    Added {
        step: String,
        task: Box<Spec>,
    },

    /// A run on a branch has a tree for this repo, which is about to get the files of `commit`.
    Reserved {
        repo: RepoId,
        tree: PathBuf,
        commit: String,
    },
    /// The run no longer has a tree for this repo.
    Released {
        repo: RepoId,
    },
    /// Something other than a step has changed the tree, so the checks must run again.
    Unchecked {
        repo: RepoId,
    },
    /// The run gives up its tree, and gets one with the result of this merge.
    Merging {
        repo: RepoId,
        merge: Box<Merge>,
        /// What now counts as the run's change in the repo, in place of all that it has recorded.
        changes: Vec<Change>,
    },
    MergeChecked {
        repo: RepoId,
        #[serde(flatten)]
        check: MergeCheck,
    },
    /// Work that cannot be delivered goes back to the writer `step`, or else is left to a person.
    Returned {
        repo: RepoId,
        step: Option<String>,
        failure: Failure,
    },
    /// The run has nothing to do, so its steps are skipped.
    Dismissed {
        reason: String,
    },
    Committed {
        repo: RepoId,
        commit: String,
        #[serde(default, skip_serializing_if = "is_default")]
        fingerprint: Option<Fingerprint>,
        /// All that the commit changes, whoever made it. It is `None` in older journals.
        #[serde(default, skip_serializing_if = "is_default")]
        changes: Option<Vec<Change>>,
    },
    /// git is about to push. Until `Pushed` or `Unpushed`, the remote may have the commit or not.
    Pushing {
        repo: RepoId,
        commit: String,
    },
    Pushed {
        repo: RepoId,
        remote: String,
        commit: String,
    },
    Unpushed {
        repo: RepoId,
    },
    /// The branch has this open pull request.
    Proposed {
        repo: RepoId,
        #[serde(flatten)]
        pull_request: PullRequest,
    },
    /// The commit, the push or the pull request has failed in one of several repos.
    Undelivered {
        repo: RepoId,
        failure: Failure,
    },

    Suspended,
    Continued,
    /// Since the last record, the wall clock has moved this much further than the run has worked.
    /// The number is negative if the clock was set back.
    ClockJumped {
        milliseconds: i64,
    },
    Halted {
        reason: Halt,
    },
    /// The other steps have ended with this status, and the `finally` steps get their turn.
    Closing {
        status: RunStatus,
    },
    /// The run is resumed after its `finally` steps have run. These commands are redone first.
    Restoring {
        steps: Vec<String>,
    },
    Finished {
        status: RunStatus,
    },
    /// The process that had the run has died, and none of its children is left.
    Abandoned {
        /// How long the process had lived after its last record, if that is known.
        #[serde(default, skip_serializing_if = "is_default")]
        milliseconds: u64,
    },

    /// Undo is about to make these changes, which take the run's work out of the tree.
    Undoing {
        deltas: Vec<Delta>,
    },
    Undone,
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
    /// A run on a branch could not make its tree, or deliver its work.
    Refused(Failure),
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
    /// Whether losing the event to a power cut would cost money, a person's answer or the user's
    /// files.
    pub fn is_precious(&self) -> bool {
        matches!(
            self,
            Self::Replied { .. }
                | Self::Answered { .. }
                | Self::Picked { .. }
                | Self::Dispatched { .. }
                | Self::Edited { .. }
                | Self::Planned { note: Some(_), .. }
                | Self::Landing { .. }
                | Self::Undoing { .. }
                | Self::Added { .. }
                | Self::Merging { .. }
                | Self::Committed { .. }
                | Self::Pushing { .. }
        )
    }
}

impl Halt {
    pub fn status(&self) -> RunStatus {
        match self {
            Self::Interrupted => RunStatus::Interrupted,
            Self::Stopped => RunStatus::Stopped,
            Self::Aborted(_) | Self::OutOfTime | Self::Broken(_) | Self::Refused(_) => {
                RunStatus::Failed
            }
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
