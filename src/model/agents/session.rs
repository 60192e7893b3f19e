//! The conversations that agent programs keep.

use crate::model::is_default;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub id: String,
    /// Whether the program reports a running total of usage, which also covers replies that flow
    /// missed.
    pub is_tallied: bool,
    /// How much of the running total flow has already counted.
    pub counted_cost: f64,
    pub counted_tokens: [u64; 2],
    #[serde(skip_serializing_if = "is_default")]
    pub counted_cached_tokens: u64,
    /// The folder in which the session began, if its program cannot move it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder: Option<PathBuf>,
    /// In the sandbox, the private home in which the program keeps the session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<PathBuf>,
    /// The worker whose machine has the session.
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
    /// The session being resumed, which remains the step's if the program fails to start.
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
