use super::Located;
use serde::{Deserialize, Serialize};

/// A value, or a template that gives one when the step runs.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting<T> {
    Fixed(T),
    Computed(Located<String>),
}

impl<T> Setting<T> {
    pub fn fixed(&self) -> Option<&T> {
        match self {
            Self::Fixed(value) => Some(value),
            Self::Computed(_) => None,
        }
    }

    pub fn template(&self) -> Option<&Located<String>> {
        match self {
            Self::Fixed(_) => None,
            Self::Computed(text) => Some(text),
        }
    }
}
