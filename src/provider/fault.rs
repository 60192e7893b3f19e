//! Why an agent gave no answer, and how that is told from its program's exit and errors.

use super::quota;
use super::stream::OutputTail;
use super::transcript::headline;
use crate::model::FailureCause;
use crate::process::Exit;
use jiff::Timestamp;
use regex::RegexSet;
use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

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
    /// Another try may work, as after a rate limit, a lost connection or a silent stream.
    Transient,
    /// A usage limit is reached, and lifts at this time.
    Quota(Timestamp),
    /// A quota or a balance is used up, and the program has not said until when.
    Spent,
    /// The model has refused the key or the login.
    Login,
    /// Trying again unchanged would not help, as when no turns are left.
    Lasting,
    /// The agent has spent the request's budget, and can carry on with more.
    OverBudget,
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

    /// Makes the fault of an agent that has run into a limit through its own work.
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

    /// Classifies an error that a program gives only as text. `login` says how to log in.
    pub(super) fn from_error_text(program: &str, said: &str, login: &str) -> Self {
        let message = format!(
            "{program}: {}",
            crate::text::excerpt(said, 500).trim_end_matches('.')
        );
        if let Some(reset) = quota::reset_time(said, &jiff::ZonedDateTime::now()) {
            return Self::new(FaultKind::Quota(reset), message);
        }
        match ErrorCategory::of(said) {
            ErrorCategory::Login => Self::login(format!("{message}. {login}")),
            ErrorCategory::Transient => Self::transient(message),
            ErrorCategory::Spent => Self::new(FaultKind::Spent, message),
            ErrorCategory::Overflow => Self::at_limit(FailureCause::ContextOverflow, message),
            ErrorCategory::Unknown => Self::lasting(message),
        }
    }

    pub(super) fn from_crash(exit: Exit, tail: &OutputTail) -> Self {
        let mut fault = Self::from_exit(exit);
        if matches!(exit, Exit::Code(_) | Exit::Signal(_))
            && let Some(line) = last_line(&tail.text())
        {
            fault.message += &format!(": {}", headline(line));
            fault.cause = overflow_in(line);
        }
        fault
    }

    /// Makes the fault of a program that ended with no answer and gave no reason.
    pub fn from_exit(exit: Exit) -> Self {
        let message = format!("the agent {exit}");
        match exit {
            Exit::Cancelled => Self::new(FaultKind::Cancelled, message),
            Exit::Code(0) => Self::transient("the agent ended without an answer"),
            // An agent that was busy to the end has not stalled, and would run out of time again.
            Exit::TimedOut { after, quiet } if quiet >= (after / 2).min(super::stream::SILENCE) => {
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
    (ErrorCategory::of(error) == ErrorCategory::Overflow).then_some(FailureCause::ContextOverflow)
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorCategory {
    /// The conversation no longer fits in the model's context window.
    Overflow,
    /// Credits or a quota are used up.
    Spent,
    Login,
    /// The request met a rate limit, an overload or a lost connection.
    Transient,
    Unknown,
}

/// The first pattern that matches wins, since a message about one thing often mentions another: a
/// rate limit names the API key, and a spent quota has the status of a rate limit.
const CATEGORIES: [(ErrorCategory, &str); 7] = [
    (
        ErrorCategory::Overflow,
        r"context[ _](window|length|size|overflow)|(prompt|input) (is )?too long
         |input token count.*exceeds|maximum prompt length|request_too_large",
    ),
    (
        ErrorCategory::Transient,
        r"(retry|try again|reset) (in|after) [\d.]+ ?(ms|s|secs?|seconds?)\b",
    ),
    (
        ErrorCategory::Spent,
        r"plan and billing|insufficient[ _](quota|balance|credits)|out of (\w+ )?(credits|usage)
         |credit balance|spend (cap|limit)|daily quota|free usage exceeded
         |hit your (usage |session |weekly )?limit|usage limit (has been )?reached",
    ),
    (
        ErrorCategory::Transient,
        r"status:? (408|429|5\d\d)\b|rate[ _-]?limit|too[ _]many[ _]requests|limiting requests
         |rate increased too quickly|overloaded|high (demand|load)|capacity|quota exceeded
         |resource[ _](has been )?exhausted",
    ),
    (
        ErrorCategory::Login,
        r"\b40[13]\b|unauthori[sz]ed|authenticat|api[ _-]?key|not logged in|sign in again
         |invalid_grant|token (has )?expired",
    ),
    (
        ErrorCategory::Transient,
        r"\b(408|429|5\d\d)\b|unavailable|timed? ?out|connect|socket|network[ _-]error
         |fetch failed|failed to fetch|error sending request|reading the server response
         |econn|etimedout|enotfound|eai_again|\bterminated\b|server[ _-]error
         |provider returned error|try again later|(re)?try your request",
    ),
    (ErrorCategory::Login, r"refresh[ _]token|token refresh"),
];

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    let on_one_line = |sign: &str| sign.lines().map(str::trim_start).collect::<String>();
    let patterns = CATEGORIES.map(|(_, sign)| format!("(?i){}", on_one_line(sign)));
    RegexSet::new(patterns).expect("the patterns are valid")
});

impl ErrorCategory {
    pub fn of(said: &str) -> Self {
        let first = PATTERNS.matches(said).into_iter().next();
        first.map_or(Self::Unknown, |index| CATEGORIES[index].0)
    }
}

#[cfg(test)]
mod tests {
    use super::ErrorCategory;

    #[track_caller]
    fn check(cause: ErrorCategory, messages: &[&str]) {
        for message in messages {
            assert_eq!(ErrorCategory::of(message), cause, "{message}");
        }
    }

    #[test]
    fn a_busy_or_unreachable_server_is_transient() {
        check(
            ErrorCategory::Transient,
            &[
                "Selected model is at capacity. Please try a different model.",
                "Policy-restricted capacity is unavailable. Please try again later.",
                "We’re currently experiencing high demand, which may cause temporary errors.",
                "exceeded retry limit, last status: 429 Too Many Requests, request id: a-401-b",
                "unexpected status 503 Service Unavailable: the authentication service is down",
                "stream disconnected before completion: stream closed before response.completed",
                "Error while reading the server response: error decoding response body",
                "Rate limit reached for this API key",
                "No capacity available for model gemini-3.1-pro-preview on the server",
                "Resource has been exhausted (e.g. check quota).",
                "Quota exceeded for quota metric 'Requests per minute'",
                "Please check your plan and billing details.\nPlease retry in 44.09s.",
                "Provider returned error",
                "getaddrinfo EAI_AGAIN model.test",
                "TypeError: terminated",
                "Repeated 529 Overloaded errors",
                "Opus is experiencing high load. Switch to Sonnet.",
                "Server is temporarily limiting requests (not your usage limit)",
            ],
        );
    }

    #[test]
    fn what_is_spent_is_no_rate_limit() {
        check(
            ErrorCategory::Spent,
            &[
                "Quota exceeded. Check your plan and billing details.",
                "You’ve hit your usage limit. Try again later.",
                "Your workspace is out of credits. Add credits to continue.",
                "You hit your spend cap set in your workspace.",
                "429 You have exhausted your daily quota on this model.",
                "Free usage exceeded, subscribe to Go",
                "Credit balance is too low",
                "You're out of extra usage",
                "You've hit your monthly spend limit",
            ],
        );
    }

    #[test]
    fn a_bad_login() {
        check(
            ErrorCategory::Login,
            &[
                "unexpected status 401 Unauthorized: Incorrect API key, request id: a-503-b",
                "Your access token could not be refreshed. Please log out and sign in again.",
                "Missing environment variable: `OPENAI_API_KEY`.",
                "Token refresh failed: 400",
                "API key not valid. Please pass a valid API key.",
            ],
        );
    }

    #[test]
    fn a_full_context_window() {
        check(
            ErrorCategory::Overflow,
            &[
                "Codex ran out of room in the model's context window. Start a new thread",
                "Prompt is too long",
                "The input token count (1200000) exceeds the maximum number of tokens allowed",
                "This model's maximum context length is 512 tokens",
                "the request exceeds the available context size",
            ],
        );
    }

    #[test]
    fn other_words_name_no_cause() {
        check(
            ErrorCategory::Unknown,
            &["", "The model `x` does not exist", "Internal error: bad id"],
        );
    }
}
