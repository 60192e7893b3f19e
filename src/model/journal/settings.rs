//! What a run is given at its start and when it is resumed.

use crate::model::{Assignment, Branch, Facts, Idle, RepoId, Sandbox, Ticket, is_default};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use std::path::Path;

/// The identity and the inputs of a run, which only `resume --from` changes.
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
    /// `None` for a run in the checkout.
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<Branch>,
    /// `None` if the task is the user's own.
    #[serde(skip_serializing_if = "is_default")]
    pub ticket: Option<Ticket>,
    /// `None` unless `flow watch` has started the run.
    #[serde(skip_serializing_if = "is_default")]
    pub assignment: Option<Assignment>,
    /// The pull request template of each repo that has one, if the run began with `--pr`.
    #[serde(skip_serializing_if = "is_default")]
    pub pull_request_templates: Vec<(RepoId, String)>,
    /// Whether steps whose ids differ only in case get files of their own. Older runs named them alike.
    #[serde(skip_serializing_if = "is_default")]
    pub numbers_twins: bool,
}

/// The settings of a run, which any `resume` may change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub overrides: Overrides,
    pub limits: RunLimits,
    pub team: Vec<String>,
    pub mode: Mode,
    /// `None` if the sandbox is off.
    #[serde(skip_serializing_if = "is_default")]
    pub sandbox: Option<Sandbox>,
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
    /// Whether the run ends with a push and a pull request.
    #[serde(skip_serializing_if = "is_default")]
    pub publish: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub sandbox: Option<bool>,
    /// The queue of the workers that attempts go to.
    #[serde(skip_serializing_if = "is_default")]
    pub workers: Option<String>,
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
    /// Only one agent runs at a time.
    Safe,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Normal => "normal",
            Self::Safe => "safe",
        }
    }
}

impl Header {
    /// Gives the project a new root. Another repo that is no longer at its path is looked for in the
    /// same place relative to the project.
    pub fn move_to(&mut self, root: &Path) {
        let old_root = std::mem::replace(&mut self.project.root, root.into());
        for repo in self.repos.values_mut().filter(|repo| !repo.root.exists()) {
            let relative = pathdiff::diff_paths(&repo.root, &old_root);
            if let Some(moved) = relative.and_then(|path| root.join(path).canonicalize().ok()) {
                repo.root = moved;
            }
        }
    }

    pub fn facts(&self, repo: &RepoId) -> &Facts {
        repo.name()
            .and_then(|name| self.repos.get(name))
            .unwrap_or(&self.project)
    }

    /// The roots of the project and of every other repo.
    pub fn roots(&self) -> impl Iterator<Item = &std::path::Path> {
        std::iter::once(&self.project)
            .chain(self.repos.values())
            .map(|facts| facts.root.as_path())
    }
}
