use super::Session;
use serde::{Deserialize, Serialize};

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
