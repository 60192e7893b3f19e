//! The names that templates see, before any path is filled in.

use crate::model::{Delivery, Facts, Item, Places, RepoId, RepoResult, StepStatus, Verdict};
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
    /// The project and then the other repos, each with an empty `root`. If no template reads
    /// `repos`, the step's own repo is the only other.
    pub repos: Vec<(RepoId, Facts)>,
    /// The repo that templates see as `project`.
    pub repo: RepoId,
    /// The results of those steps that the templates read.
    pub steps: Vec<(String, Arc<StepResult>)>,
    /// `None` outside a step, as in a playbook's `summary`.
    pub step: Option<StepContext>,
}

/// What templates see as `run`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunContext {
    pub id: String,
    pub slug: String,
    pub playbook: String,
    pub mode: String,
    pub agents: Vec<String>,
    pub swarm: bool,
    /// The branch's name, which is empty for a run in the checkout.
    pub branch: String,
    pub delivery: Delivery,
    /// This is empty unless a template reads `run.repos`.
    #[serde(default)]
    pub repos: IndexMap<String, RepoResult>,
    /// This is null unless a template reads `run.proof`.
    #[serde(default)]
    pub proof: Json,
    /// The task's file. Like every file here, it is relative to the run's folder.
    pub task_file: String,
    pub diff: String,
}

/// The names that only a step has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepContext {
    pub attempt: u32,
    pub feedback: Passage,
    pub item: Option<Json>,
    /// `None` unless a template reads `roles`.
    pub roles: Option<Json>,
}

/// What templates see as `steps.ID`. Each field that may be large is a [`Value`], which all
/// instances of a fan-out share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StepResult {
    pub status: StepStatus,
    /// `None` in a preview, which cannot know the answer.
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
