//! The providers that take over from one that cannot go on. The journal stores these types.

use crate::model::{Problem, Scalar, is_default};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use std::fmt;

/// A provider, and perhaps one of its models: `PROVIDER` or `PROVIDER:MODEL`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub provider: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
}

/// The switch to another provider, which is recorded with the failure that caused it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fallback {
    pub from: Candidate,
    pub to: Candidate,
    /// Whether the agent was a judge, and not the step's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub judge: bool,
}

impl Scalar for Candidate {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let text = String::from_json(value)?;
        // A model's own name may hold a colon.
        let (provider, model) = match text.split_once(':') {
            Some((provider, model)) => (provider, Some(model)),
            None => (text.as_str(), None),
        };
        if provider.is_empty() || model == Some("") || text.contains([' ', ',']) {
            let problem = Problem::new(format!("`{text}` is no fallback"));
            return Err(problem.help("write a list of `PROVIDER` or `PROVIDER:MODEL`"));
        }
        Ok(Self {
            provider: provider.into(),
            model: model.map(Into::into),
        })
    }

    fn json_schema() -> Json {
        json!({ "type": "string", "pattern": "^[^:]+(:.+)?$" })
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.model {
            Some(model) => write!(f, "{}:{model}", self.provider),
            None => f.write_str(&self.provider),
        }
    }
}
