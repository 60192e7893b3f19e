//! What an agent is told around its prompt. File names are relative to the run's folder.

use crate::model::{Merge, Proof, Prose, Scope, StepStatus, WorkspaceKind};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    pub step: String,
    pub role: String,
    pub duty: Prose,
    pub instructions: Prose,
    /// The subagent's instructions, which are used if `instructions` renders to nothing.
    pub subagent_instructions: String,
    pub prompt: Prose,
    #[serde(rename = "isolated")]
    pub workspace: WorkspaceKind,
    pub dir: Option<String>,
    pub scope: Option<Scope>,
    pub criteria: Vec<String>,
    pub checks: bool,
    /// For a writer whose work the criterion `tests` will judge, what that asks for.
    #[serde(default)]
    pub test_rules: Option<TestRules>,
    /// The proof of the work that came before.
    #[serde(default)]
    pub proof: Option<Proof>,
    /// The merge whose result the step works on.
    #[serde(default)]
    pub merge: Option<Merge>,
    pub needs: Vec<Need>,
    pub more_needs: Option<MoreNeeds>,
    pub earlier: Option<EarlierWork>,
    pub schema: Option<String>,
    /// Whether the answer is the product, with no account of the work.
    pub raw: bool,
    /// Whether the attempt before was cut short.
    pub interrupted: bool,
    /// Whether the agent's conversation has worked on another task before.
    pub reused: bool,
    /// The patch file with the step's unlanded work.
    pub patch: Option<String>,
    pub messages: Vec<Message>,
    #[serde(default)]
    pub remarks: Remarks,
}

/// Something that the user has said to a step: a note, an answer or a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub step: String,
    /// The choice that it came with. It is `None` for a message, and for a follow-up's note.
    pub choice: Option<String>,
    /// What the step's agent had asked.
    pub question: Option<String>,
    pub text: String,
}

/// What the user has said so far in the run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Remarks {
    /// The latest remarks, the oldest of them first.
    pub shown: Vec<Remark>,
    /// The file that has them all, if there is no room for that.
    pub file: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct TestRules {
    pub needs_new_test: bool,
    pub is_strict: bool,
}

/// An earlier step, as the brief describes it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Need {
    pub id: String,
    pub status: StepStatus,
    pub file: Option<String>,
    pub summary: String,
    pub changed: String,
    pub note: String,
    /// Whether a person has edited its answer.
    pub edited: bool,
}

/// The needs that the brief has no room for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MoreNeeds {
    pub count: usize,
    pub file: String,
}

/// A step's earlier answer and changes, for an attempt that reworks them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierWork {
    pub file: Option<String>,
    /// The earlier answer. It is empty if the agent's conversation already holds it.
    pub answer: String,
    /// Whether a person has edited that answer.
    pub edited: bool,
    pub changed: Vec<String>,
    /// Whether the step is redone from its start, as after a new plan.
    #[serde(default)]
    pub starts_over: bool,
}

/// A message to a step, from the user or from a member of the team.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// The number of the message's record in the journal.
    pub seq: u64,
    pub from: String,
    pub text: String,
}
