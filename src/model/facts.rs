use super::{Problem, is_default};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// What templates see as `project`. A run keeps them as they were at its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub name: String,
    pub description: String,
    pub root: PathBuf,
    /// The folder that the user started in, from `root`. Empty if that is the root.
    pub started_in: String,
    pub stack: Vec<String>,
    pub checks: Vec<String>,
    /// Brings the installed dependencies up to date with the manifests.
    pub install: Vec<String>,
    /// Whether the user gave `install`, which lets it run in the checkout.
    pub install_is_configured: bool,
    /// Whether `root` is flow's own clone of a `url`, and no checkout of the user's.
    #[serde(skip_serializing_if = "is_default")]
    pub is_clone: bool,
    pub guides: Vec<String>,
    pub skills: Vec<String>,
}

impl Facts {
    /// For a step that may change the repo, in a run that has no branch.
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
