//! What an agent is told around its prompt. Files are named from the run's folder.

use crate::model::{Prose, Scope, StepStatus};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Brief {
    pub step: String,
    pub role: String,
    pub duty: Prose,
    pub instructions: Prose,
    /// Stands in for instructions that come out empty.
    pub subagent_instructions: String,
    pub prompt: Prose,
    pub isolated: bool,
    pub dir: Option<String>,
    pub scope: Option<Scope>,
    pub criteria: Vec<String>,
    pub checks: bool,
    pub needs: Vec<Need>,
    pub more_needs: Option<MoreNeeds>,
    pub earlier: Option<EarlierWork>,
    pub schema: Option<String>,
    /// Whether the answer is the product, with no account of the work.
    pub raw: bool,
    /// Whether the attempt before was cut short.
    pub interrupted: bool,
    /// Whether its conversation has been on another task.
    pub reused: bool,
    /// Holds its work that has not landed.
    pub patch: Option<String>,
    pub messages: Vec<Message>,
}

/// A step that came before.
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

/// What work that has come back builds on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierWork {
    pub file: Option<String>,
    /// Empty if the conversation holds it.
    pub answer: String,
    /// Whether a person has edited that answer.
    pub edited: bool,
    pub changed: Vec<String>,
}

/// From the user or from a member of the team.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    /// Its record in the journal.
    pub seq: u64,
    pub from: String,
    pub text: String,
}
