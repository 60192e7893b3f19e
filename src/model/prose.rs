use super::Located;
use serde::{Deserialize, Serialize};

/// Words for an agent or a person, which may still have to be rendered.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Prose {
    /// Stays as it is, whatever braces it holds. What an agent has written is always this.
    Fixed(String),
    Template(Located<String>),
    /// The name of a file under `templates/`.
    File(Located<String>),
}

impl Default for Prose {
    fn default() -> Self {
        Self::Fixed(String::new())
    }
}
