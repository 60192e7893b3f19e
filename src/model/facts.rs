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
    pub guides: Vec<String>,
    pub skills: Vec<String>,
}
