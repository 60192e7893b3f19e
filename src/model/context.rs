//! The names that templates see, before any path is filled in.

use super::{Delivery, Facts, Item, Passage, RepoResult, StepStatus, Verdict};
use indexmap::IndexMap;
use minijinja::Value;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};
use std::sync::Arc;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Context {
    pub task: String,
    pub inputs: Map<String, Json>,
    pub run: RunContext,
    /// The project, which has no key, and then the other repos. Their roots are empty.
    /// If no template reads `repos`, the step's own is the only other.
    pub repos: Vec<(Option<String>, Facts)>,
    /// The key of the one that templates see as `project`.
    pub repo: Option<String>,
    /// Only those that the templates read.
    pub steps: Vec<(String, Arc<StepResult>)>,
    /// A playbook's `summary` has none.
    pub step: Option<StepContext>,
}

/// `run`
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunContext {
    pub id: String,
    pub slug: String,
    pub playbook: String,
    pub mode: String,
    pub agents: Vec<String>,
    pub swarm: bool,
    /// Empty for a run in the checkout.
    pub branch: String,
    pub delivery: Delivery,
    /// Empty unless the templates read it.
    #[serde(default)]
    pub repos: IndexMap<String, RepoResult>,
    /// Like every file here, from the run's folder.
    pub task_file: String,
    pub diff: String,
}

/// The names that only a step has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepContext {
    pub attempt: u32,
    pub feedback: Passage,
    pub item: Option<Json>,
    /// `None` unless the templates read it.
    pub roles: Option<Json>,
}

/// `steps.ID`. What may be large is a [`Value`], which all instances of a fan-out share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepResult {
    pub status: StepStatus,
    /// `None` in a preview, which cannot know it.
    pub data: Option<Value>,
    pub text: Value,
    pub file: Option<String>,
    pub changed: Value,
    pub verdicts: Vec<Verdict>,
    pub note: String,
    pub item: Option<Item>,
    /// The id of a contest's winner, which is empty while it has none.
    pub picked: Option<String>,
    /// The instances of a fan-out.
    pub each: Option<Arc<[StepResult]>>,
}
