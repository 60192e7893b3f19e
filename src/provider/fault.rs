use crate::process::Exit;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Why an agent gave no answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    /// The cause and, where there is one, the fix.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum FaultKind {
    /// Worth another try: a rate limit, an overload, a lost connection, a silent stream.
    Passing,
    /// A usage limit that lifts at a known time.
    Quota(Timestamp),
    /// Trying again unchanged would not help: a bad login, no turns left.
    Lasting,
    Cancelled,
}

impl Fault {
    pub fn passing(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Passing, message: message.into() }
    }

    pub fn lasting(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Lasting, message: message.into() }
    }

    /// For an agent program that ended with no answer and no reason of its own.
    pub fn from_exit(exit: Exit) -> Self {
        let message = format!("the agent {exit}");
        match exit {
            Exit::Cancelled => Self { kind: FaultKind::Cancelled, message },
            // One that was busy to the end has not stalled, and would only run out of time again.
            Exit::TimedOut { after, quiet } if quiet >= (after / 2).min(super::lines::SILENCE) => {
                Self::passing(format!("the agent went silent and {exit}"))
            }
            _ => Self::lasting(message),
        }
    }
}
