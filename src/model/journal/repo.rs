//! The repos that a run works in.

use crate::model::{Problem, is_default};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// One of the repos of a run. It is serialised as the repo's name, or as `null` for the project.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Option<String>", into = "Option<String>")]
pub enum RepoId {
    /// The repo in which the run was started.
    #[default]
    Project,
    Named(String),
}

impl RepoId {
    pub fn is_project(&self) -> bool {
        *self == Self::Project
    }

    /// The name of any repo but the project.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Project => None,
            Self::Named(name) => Some(name),
        }
    }

    /// A path or a test's name as people see it. In another repo, it begins with that repo's name.
    pub fn shown(&self, path: &str) -> String {
        self.name()
            .map_or_else(|| path.into(), |repo| format!("{repo}/{path}"))
    }
}

impl From<Option<String>> for RepoId {
    fn from(name: Option<String>) -> Self {
        name.map_or(Self::Project, Self::Named)
    }
}

impl From<RepoId> for Option<String> {
    fn from(repo: RepoId) -> Self {
        repo.name().map(Into::into)
    }
}

/// The facts about a repo, which templates see as `project`. A run keeps them as they were at its
/// start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub name: String,
    pub description: String,
    pub root: PathBuf,
    /// The folder that the user started in, relative to `root`. It is empty for the root itself.
    pub started_in: String,
    pub stack: Vec<String>,
    pub checks: Vec<String>,
    /// The commands that bring the installed dependencies up to date with the manifests.
    pub install: Vec<String>,
    /// Whether the user gave `install`, which lets it run in the checkout.
    pub install_is_configured: bool,
    /// Patterns of the JUnit XML files that the checks write.
    #[serde(skip_serializing_if = "is_default")]
    pub test_reports: Vec<String>,
    /// Patterns of the files that belong to the tests, besides those with the usual names.
    #[serde(skip_serializing_if = "is_default")]
    pub test_files: Vec<String>,
    /// Whether `root` is flow's own clone of a `url`, and no checkout of the user's.
    #[serde(skip_serializing_if = "is_default")]
    pub is_clone: bool,
    pub guides: Vec<String>,
    pub skills: Vec<String>,
}

impl Facts {
    /// Refuses flow's own clone. Call it for a step that may change the repo in a run with no
    /// branch.
    pub fn refuse_clone(&self) -> Result<(), Problem> {
        if !self.is_clone {
            return Ok(());
        }
        let name = &self.name;
        let message =
            format!("the repo `{name}` has a `url`, so only a run on a branch can work in it");
        Err(Problem::new(message)
            .help("start the run with --branch or --pr, or give the repo a `path`"))
    }
}
