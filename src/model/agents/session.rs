//! The conversations that agent programs keep.

use crate::model::is_default;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub id: String,
    /// Whether the program keeps a running total, which makes up for a reply that flow never saw.
    pub is_tallied: bool,
    /// How much of that total has been counted.
    pub counted_cost: f64,
    pub counted_tokens: [u64; 2],
    #[serde(skip_serializing_if = "is_default")]
    pub counted_cached_tokens: u64,
    /// Where it began, if its program cannot move it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// In the sandbox, the private folder in which its program keeps it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<PathBuf>,
    /// The worker on whose machine it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<String>,
}

impl Session {
    pub fn tallied(id: String) -> Self {
        Self {
            id,
            is_tallied: true,
            ..Self::default()
        }
    }
}

/// A conversation that has finished a task well and can take another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Idle {
    pub role: String,
    pub provider: String,
    pub session: Session,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Conversation {
    Fresh,
    Resume(Session),
    /// Carries on from a session and leaves it as it is, for others to do the same.
    Fork(Session),
}

impl Conversation {
    /// The session that is still the step's if the program fails to start.
    pub fn resumed(&self) -> Option<Session> {
        if let Self::Resume(session) = self {
            Some(session.clone())
        } else {
            None
        }
    }

    pub fn session(&self) -> Option<&Session> {
        match self {
            Self::Fresh => None,
            Self::Resume(session) | Self::Fork(session) => Some(session),
        }
    }
}
