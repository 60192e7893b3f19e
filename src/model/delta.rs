use super::Change;
use serde::{Deserialize, Serialize};

/// Changes that reached a user's tree, in place or by landing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delta {
    pub step: String,
    pub repo: Option<String>,
    pub changes: Vec<Change>,
}

impl Delta {
    /// Another repo's paths begin with its name.
    pub fn shown(&self, path: &str) -> String {
        self.repo
            .as_ref()
            .map_or_else(|| path.into(), |repo| format!("{repo}/{path}"))
    }
}
