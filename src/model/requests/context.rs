//! The names that templates see, before any path is filled in.

use crate::model::{Delivery, Facts, Item, Places, RepoResult, StepStatus, Verdict};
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

/// Text that mentions files of the run's folder. Their paths are filled in where it is read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Passage(Vec<Piece>);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Piece {
    Text(String),
    File(String),
}

impl Passage {
    pub fn push(&mut self, text: &str) {
        match self.0.last_mut() {
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.0.push(Piece::Text(text.into())),
        }
    }

    pub fn push_file(&mut self, name: &str) {
        self.0.push(Piece::File(name.into()));
    }

    /// Leaves a blank line, unless there is no text yet.
    pub fn start_paragraph(&mut self) {
        if !self.0.is_empty() {
            self.push("\n\n");
        }
    }

    pub fn trim_end(&mut self) {
        if let Some(Piece::Text(last)) = self.0.last_mut() {
            last.truncate(last.trim_end().len());
        }
    }

    pub fn with_paths(&self, places: &Places) -> String {
        let write = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::File(name) => places.file(name),
        };
        self.0.iter().map(write).collect()
    }
}
