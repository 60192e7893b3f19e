//! The results of an attempt. The journal stores these types.

use crate::model::{Change, Fallback, Proof, is_default};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The most bytes that flow keeps as a step's `text`.
pub const MAX_ANSWER: usize = 4 << 20;

/// The file in the run's folder that holds an answer. An empty answer's file is only written when
/// something asks for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub file: String,
    pub bytes: u64,
}

/// What changed during one attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Measure {
    /// For a step in place, this attempt's changes. For one in a worktree, all of its unlanded
    /// work.
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Vec<Change>,
    /// The patch file that shows `changes` while they have not landed.
    #[serde(skip_serializing_if = "is_default")]
    pub patch: Option<String>,
    /// The changed paths outside a writer's scope, or all that changed under an agent that is no
    /// writer.
    #[serde(skip_serializing_if = "is_default")]
    pub strayed: Vec<String>,
    /// The patch file with the changes to those paths, which were taken out of the worktree.
    #[serde(skip_serializing_if = "is_default")]
    pub strayed_patch: Option<String>,
    /// What was done to git's own state, such as "HEAD moved".
    #[serde(skip_serializing_if = "is_default")]
    pub meddled: Option<String>,
    /// The patch file with work that was stashed in a worktree, or committed there and left behind.
    #[serde(skip_serializing_if = "is_default")]
    pub hidden_patch: Option<String>,
    /// The changed paths that flow can neither store nor land.
    #[serde(skip_serializing_if = "is_default")]
    pub unsupported: Vec<String>,
    /// Ignored files and folders that were taken out of a worktree, since they will not land.
    #[serde(skip_serializing_if = "is_default")]
    pub aside: Vec<String>,
    /// The changes made while a reader with `shell` was at work and no command ran. Undo takes them
    /// back.
    #[serde(skip_serializing_if = "is_default")]
    pub suspected: Vec<Change>,
    /// The patch file with the changes made after a crash cut the step short, which may be
    /// anyone's.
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
    /// A fault that may pass, and so is worth one of the step's `retries`.
    Fault(Failure),
    Quota {
        #[serde(flatten)]
        failure: Failure,
        until: Timestamp,
    },
    Failed(Failure),
    /// The workspace could not be made ready. This does not count as an attempt of the agent's.
    Unready(Failure),
    Interrupted,
}

/// Why an attempt failed. It holds no program's output, which could hold secrets: `log` names the
/// file with that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// The sentence that people read. Code decides on `cause` and on the [`Outcome`], never on this.
    pub reason: String,
    /// It is `None` if the [`Outcome`] says all that code needs, and in older journals.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: Option<FailureCause>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub fallback: Option<Box<Fallback>>,
    /// What the agent asks of the user, in its own words, if it has said that it is blocked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub question: Option<Box<str>>,
}

/// What an attempt has run into through its own work, unlike an outage or a bad login.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureCause {
    OutOfTurns,
    /// The agent was still busy when its time was up.
    OutOfTime,
    AnswerTooLong,
    /// The conversation no longer fits in the model's context window.
    ContextOverflow,
    /// The work has only missed checks that fail without the run's changes too.
    FailedBefore,
    /// One of git's hooks has refused the commit or the push.
    Hook,
    /// A merge has conflicts, or has broken the checks.
    Merge,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub criterion: String,
    pub result: Ruling,
    /// The sentence that people read. Code decides on `decided_by`, never on this.
    pub evidence: String,
    /// It is `None` in older journals.
    #[serde(default, skip_serializing_if = "is_default")]
    pub decided_by: Option<DecidedBy>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub log: Option<String>,
    /// Whether the check also fails without the run's changes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preexisting: bool,
    /// The files that should not be committed, such as one with a secret. Only a person can keep them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flagged: Vec<String>,
    /// Whether the check has failed once, and then passed twice on the same files.
    #[serde(default, skip_serializing_if = "is_default")]
    pub flaky: bool,
    /// The file that has the failed tests and their messages.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_tests: Option<String>,
    /// The first names of the failed tests of each kind, and how many there are.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: Vec<TestFailures>,
    /// For one of the project's checks, a digest of the files, the dependencies and the commands that
    /// the verdict is about.
    #[serde(default, skip_serializing_if = "is_default")]
    pub content: Option<String>,
    /// For the first of the project's checks, the test files and the checks' settings in which the run
    /// has done more than add tests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edited_tests: Vec<String>,
    /// For the criterion `tests`, what it has shown.
    #[serde(default, skip_serializing_if = "is_default")]
    pub proof: Option<Box<Proof>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TestFailures {
    pub kind: FailureKind,
    pub count: usize,
    pub names: Vec<String>,
}

impl TestFailures {
    /// A name is cut after so many characters.
    pub const LONGEST_NAME: usize = 200;
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureKind {
    /// The test does not fail without the run's changes.
    New,
    /// flow cannot tell whether the test fails without them.
    Unknown,
    Old,
    /// The test has failed in one run of the check, and not in another.
    Flaky,
}

/// Where a verdict's evidence comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecidedBy {
    Command,
    File,
    Expression,
    Judge,
    /// One of flow's own rules, such as that a writer keeps to its scope.
    Rule,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Passed,
    Failed,
    /// Nothing could be checked. This neither blocks the step nor counts as a pass.
    Unverified,
}

impl Failure {
    pub fn new(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            cause: None,
            log: None,
            fallback: None,
            question: None,
        }
    }

    pub fn with_log(self, log: Option<String>) -> Self {
        Self { log, ..self }
    }

    pub fn with_cause(self, cause: Option<FailureCause>) -> Self {
        Self { cause, ..self }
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
    /// Whether the evidence adds nothing to "passed", as when a command has exited with 0.
    pub fn is_routine(&self) -> bool {
        let is_plain = matches!(
            self.decided_by,
            Some(DecidedBy::Command | DecidedBy::Expression)
        );
        self.result == Ruling::Passed && is_plain && !self.flaky
    }

    /// Whether a person may keep work in spite of this miss.
    pub fn may_be_overruled(&self) -> bool {
        let needs_person = self.proof.as_ref().is_some_and(|proof| proof.needs_person);
        self.preexisting || !self.flagged.is_empty() || needs_person
    }

    pub fn new(
        criterion: impl Into<String>,
        decided_by: DecidedBy,
        result: Ruling,
        evidence: impl Into<String>,
    ) -> Self {
        Self {
            criterion: criterion.into(),
            result,
            evidence: evidence.into(),
            decided_by: Some(decided_by),
            log: None,
            preexisting: false,
            flagged: Vec::new(),
            flaky: false,
            failed_tests: None,
            failures: Vec::new(),
            content: None,
            edited_tests: Vec::new(),
            proof: None,
        }
    }
}
