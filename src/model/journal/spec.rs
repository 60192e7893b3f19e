//! What the engine and the views know of a step. The journal holds it, so they need no playbook.

use crate::model::{Pick, RepoId, Scope, is_default};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    /// The id is unique in the run, as in `build`, `build[api]` and `release/build`.
    pub id: String,
    pub kind: Kind,
    /// The ids of the siblings that the step needs. An added task may also need its parent, which
    /// is the step that added it.
    #[serde(skip_serializing_if = "is_default")]
    pub needs: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub revise: Option<String>,
    /// The item, if the step is an instance of a fan-out.
    #[serde(skip_serializing_if = "is_default")]
    pub item: Option<Box<Item>>,
    /// How the winner is picked, if the step is a contest.
    #[serde(skip_serializing_if = "is_default")]
    pub pick: Option<Pick>,
    /// Whether `terms` are final, so that the step needs no preparing when its turn comes.
    #[serde(skip_serializing_if = "is_default")]
    pub fixed: bool,
    /// Whether the step may yet be skipped, because of its `when` or because its role is off the
    /// team.
    #[serde(skip_serializing_if = "is_default")]
    pub tentative: bool,
    /// Whether the step is a gate or will have one inside it, which no `on_failure` may skip.
    #[serde(skip_serializing_if = "is_default")]
    pub gated: bool,
    /// Whether the step waits for the run's end, however that comes.
    #[serde(skip_serializing_if = "is_default")]
    pub finally: bool,
    #[serde(rename = "company", skip_serializing_if = "is_default")]
    pub reach: Reach,
    #[serde(skip_serializing_if = "is_default")]
    pub terms: Terms,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Agent,
    #[default]
    Command,
    Text,
    Check,
    Gate,
    Playbook,
    FanOut,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    pub value: serde_json::Value,
    #[serde(default, skip_serializing_if = "is_default")]
    pub added: Option<Added>,
}

/// Marks a task that a member of the team has added.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Added {
    pub by: String,
    pub may_edit: bool,
}

/// The repos in which a step may run an agent or a writer. Other writers cannot work in place
/// there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    #[default]
    Nowhere,
    InItsRepo,
    Anywhere,
}

/// A step's settings, with their templates rendered.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Terms {
    #[serde(skip_serializing_if = "is_default")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub role: Option<String>,
    /// The provider, if the step asks any agent or judge.
    #[serde(skip_serializing_if = "is_default")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    /// Whether another provider can take over from `provider`.
    #[serde(skip_serializing_if = "is_default")]
    pub fallback: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub repo: RepoId,
    /// The folder that the step starts in, relative to its workspace's root.
    #[serde(skip_serializing_if = "is_default")]
    pub dir: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub access: Access,
    #[serde(rename = "isolated", skip_serializing_if = "is_default")]
    pub workspace: WorkspaceKind,
    #[serde(skip_serializing_if = "is_default")]
    pub criteria: Vec<String>,
    /// Whether the project has checks, and they are among the criteria.
    #[serde(skip_serializing_if = "is_default")]
    pub checks: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub rework: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub retries: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub on_failure: OnFailure,
    #[serde(skip_serializing_if = "is_default")]
    pub hint: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub reuse: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub raw: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub fresh: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    #[default]
    Read,
    /// The step runs in place and is not measured, so nothing else may change the tree meanwhile.
    Command,
    Write(Box<Scope>),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    #[default]
    Ask,
    Continue,
    Abort,
}

/// Where a step works. [`Terms`] say where it is to work, and a `Placement` where an attempt does.
/// It is serialised as whether the step has its own worktree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "bool", into = "bool")]
pub enum WorkspaceKind {
    /// The step works directly in its destination. That need not be the checkout: it may be the
    /// tree of a run on a branch, or the worktree of a `playbook` step around it.
    #[default]
    InPlace,
    /// The step works in a private copy, and its work has to land.
    OwnWorktree,
}

impl WorkspaceKind {
    pub fn is_in_place(self) -> bool {
        self == Self::InPlace
    }

    pub fn is_own_worktree(self) -> bool {
        self == Self::OwnWorktree
    }
}

impl From<bool> for WorkspaceKind {
    fn from(has_own_worktree: bool) -> Self {
        if has_own_worktree {
            Self::OwnWorktree
        } else {
            Self::InPlace
        }
    }
}

impl From<WorkspaceKind> for bool {
    fn from(kind: WorkspaceKind) -> Self {
        kind.is_own_worktree()
    }
}

impl Spec {
    /// The step's name in its own playbook. An instance has no name of its own, so do not ask it.
    pub fn name(&self) -> &str {
        self.id.rsplit('/').next().unwrap_or(&self.id)
    }
}

impl Terms {
    pub fn scope(&self) -> Option<&Scope> {
        match &self.access {
            Access::Write(scope) => Some(scope),
            Access::Read | Access::Command => None,
        }
    }

    /// Whether two steps with the same destination must take turns.
    pub fn conflict_with(&self, other: &Self) -> bool {
        match (&self.access, &other.access) {
            (Access::Write(ours), Access::Write(theirs)) => {
                self.workspace.is_in_place()
                    || other.workspace.is_in_place()
                    || ours.may_overlap(theirs)
            }
            (Access::Write(_), Access::Command) => self.workspace.is_in_place(),
            (Access::Command, Access::Write(_)) => other.workspace.is_in_place(),
            _ => false,
        }
    }
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Command => "command",
            Self::Text => "text",
            Self::Check => "check",
            Self::Gate => "gate",
            Self::Playbook => "playbook",
            Self::FanOut => "fan-out",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Pending,
    Running,
    Waiting,
    Done,
    Failed,
    Skipped,
}

impl StepStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
        }
    }
}
