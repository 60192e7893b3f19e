use super::transcript::headline;
use super::{Cause, LastWords, quota};
use crate::model::FailureCause;
use crate::process::Exit;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Why an agent gave no answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub kind: FaultKind,
    /// The limit that the agent ran into, if the fault is its own doing.
    pub cause: Option<FailureCause>,
    /// What went wrong and, where there is one, the fix. Only people read it.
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
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            cause: None,
            message: message.into(),
        }
    }

    pub fn transient(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Transient, message)
    }

    pub fn lasting(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Lasting, message)
    }

    pub(super) fn login(message: String) -> Self {
        Self::new(FaultKind::Login, message)
    }

    /// For an agent that has run into a limit through its own work.
    pub fn at_limit(cause: FailureCause, message: impl Into<String>) -> Self {
        Self {
            cause: Some(cause),
            ..Self::lasting(message)
        }
    }

    pub fn out_of_turns(max_turns: u32) -> Self {
        let message = format!(
            "the agent ran out of turns (max_turns = {max_turns}). \
             A retry carries on from where it stopped"
        );
        Self::at_limit(FailureCause::OutOfTurns, message)
    }

    /// For a program that only words its errors. `login` says how to log in to it.
    pub(super) fn from_words(program: &str, said: &str, login: &str) -> Self {
        let message = format!(
            "{program}: {}",
            crate::text::excerpt(said, 500).trim_end_matches('.')
        );
        if let Some(reset) = quota::reset_time(said, &jiff::ZonedDateTime::now()) {
            return Self::new(FaultKind::Quota(reset), message);
        }
        match Cause::of(said) {
            Cause::Login => Self::login(format!("{message}. {login}")),
            Cause::Transient => Self::transient(message),
            Cause::Spent => Self::new(FaultKind::Spent, message),
            Cause::Overflow => Self::at_limit(FailureCause::ContextOverflow, message),
            Cause::Unknown => Self::lasting(message),
        }
    }

    pub(super) fn from_crash(exit: Exit, last_words: &LastWords) -> Self {
        let mut fault = Self::from_exit(exit);
        if matches!(exit, Exit::Code(_) | Exit::Signal(_))
            && let Some(line) = last_line(&last_words.text())
        {
            fault.message += &format!(": {}", headline(line));
            fault.cause = overflow_in(line);
        }
        fault
    }

    /// For an agent program that ended with no answer and no reason of its own.
    pub fn from_exit(exit: Exit) -> Self {
        let message = format!("the agent {exit}");
        match exit {
            Exit::Cancelled => Self::new(FaultKind::Cancelled, message),
            Exit::Code(0) => Self::transient("the agent ended without an answer"),
            // One that was busy to the end has not stalled, and would only run out of time again.
            Exit::TimedOut { after, quiet } if quiet >= (after / 2).min(super::lines::SILENCE) => {
                Self::transient(format!("the agent went silent and {exit}"))
            }
            Exit::TimedOut { .. } => Self::at_limit(FailureCause::OutOfTime, message),
            _ => Self::lasting(message),
        }
    }
}

pub(super) fn last_line(text: &str) -> Option<&str> {
    text.lines().rfind(|line| !line.trim().is_empty())
}

/// Gives the cause if an agent program's error says that the context has overflowed.
pub(super) fn overflow_in(error: &str) -> Option<FailureCause> {
    (Cause::of(error) == Cause::Overflow).then_some(FailureCause::ContextOverflow)
}
