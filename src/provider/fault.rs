use super::transcript::headline;
use super::{Cause, LastWords, quota};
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
    Transient,
    /// A usage limit that lifts at a known time.
    Quota(Timestamp),
    /// A quota or a balance that is used up, with no word on when it lifts.
    Spent,
    /// The model has refused the key or the login.
    Login,
    /// Trying again unchanged would not help, as when no turns are left.
    Lasting,
    Cancelled,
}

impl Fault {
    pub fn transient(message: impl Into<String>) -> Self {
        Self {
            kind: FaultKind::Transient,
            message: message.into(),
        }
    }

    pub fn lasting(message: impl Into<String>) -> Self {
        Self {
            kind: FaultKind::Lasting,
            message: message.into(),
        }
    }

    pub(super) fn login(message: String) -> Self {
        Self {
            kind: FaultKind::Login,
            message,
        }
    }

    pub fn out_of_turns(max_turns: u32) -> Self {
        Self::lasting(format!(
            "the agent ran out of turns (max_turns = {max_turns}). \
             A retry carries on from where it stopped"
        ))
    }

    /// For a program that only words its errors. `login` says how to log in to it.
    pub(super) fn from_words(program: &str, said: &str, login: &str) -> Self {
        let message = format!(
            "{program}: {}",
            crate::text::excerpt(said, 500).trim_end_matches('.')
        );
        if let Some(reset) = quota::reset_time(said, &jiff::ZonedDateTime::now()) {
            return Self {
                kind: FaultKind::Quota(reset),
                message,
            };
        }
        match Cause::of(said) {
            Cause::Login => Self::login(format!("{message}. {login}")),
            Cause::Transient => Self::transient(message),
            Cause::Spent => Self {
                kind: FaultKind::Spent,
                message,
            },
            Cause::Overflow | Cause::Unknown => Self::lasting(message),
        }
    }

    pub(super) fn from_crash(exit: Exit, last_words: &LastWords) -> Self {
        let mut fault = Self::from_exit(exit);
        if let Some(line) = last_words
            .text()
            .lines()
            .rfind(|line| !line.trim().is_empty())
            .filter(|_| matches!(exit, Exit::Code(_) | Exit::Signal(_)))
        {
            fault.message += &format!(": {}", headline(line));
        }
        fault
    }

    /// For an agent program that ended with no answer and no reason of its own.
    pub fn from_exit(exit: Exit) -> Self {
        let message = format!("the agent {exit}");
        match exit {
            Exit::Cancelled => Self {
                kind: FaultKind::Cancelled,
                message,
            },
            Exit::Code(0) => Self::transient("the agent ended without an answer"),
            // One that was busy to the end has not stalled, and would only run out of time again.
            Exit::TimedOut { after, quiet } if quiet >= (after / 2).min(super::lines::SILENCE) => {
                Self::transient(format!("the agent went silent and {exit}"))
            }
            _ => Self::lasting(message),
        }
    }
}
