use serde::{Deserialize, Serialize};

/// How the environment of several jobs differs from flow's own. A job's `env` comes on top of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Environment {
    pub set: Vec<(String, String)>,
    pub unset: Vec<String>,
}
