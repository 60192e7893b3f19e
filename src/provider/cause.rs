//! Tells from an agent program's words why a request has failed.

use regex::RegexSet;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The conversation no longer fits in the model's context window.
    Overflow,
    /// Credits or a quota are used up.
    Spent,
    Login,
    /// A rate limit, an overload or a lost connection.
    Transient,
    Unknown,
}

/// The first that matches wins, since a message about one thing often mentions another: a rate
/// limit names the API key, and a spent quota has the status of a rate limit.
const SIGNS: [(Cause, &str); 7] = [
    (
        Cause::Overflow,
        r"context[ _](window|length|size|overflow)|(prompt|input) (is )?too long
         |input token count.*exceeds|maximum prompt length|request_too_large",
    ),
    (
        Cause::Transient,
        r"(retry|try again|reset) (in|after) [\d.]+ ?(ms|s|secs?|seconds?)\b",
    ),
    (
        Cause::Spent,
        r"plan and billing|insufficient[ _](quota|balance|credits)|out of (\w+ )?(credits|usage)
         |credit balance|spend (cap|limit)|daily quota|free usage exceeded
         |hit your (usage |session |weekly )?limit|usage limit (has been )?reached",
    ),
    (
        Cause::Transient,
        r"status:? (408|429|5\d\d)\b|rate[ _-]?limit|too[ _]many[ _]requests|limiting requests
         |rate increased too quickly|overloaded|high (demand|load)|capacity|quota exceeded
         |resource[ _](has been )?exhausted",
    ),
    (
        Cause::Login,
        r"\b40[13]\b|unauthori[sz]ed|authenticat|api[ _-]?key|not logged in|sign in again
         |invalid_grant|token (has )?expired",
    ),
    (
        Cause::Transient,
        r"\b(408|429|5\d\d)\b|unavailable|timed? ?out|connect|socket|network[ _-]error
         |fetch failed|failed to fetch|error sending request|reading the server response
         |econn|etimedout|enotfound|eai_again|\bterminated\b|server[ _-]error
         |provider returned error|try again later|(re)?try your request",
    ),
    (Cause::Login, r"refresh[ _]token|token refresh"),
];

static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
    let on_one_line = |sign: &str| sign.lines().map(str::trim_start).collect::<String>();
    let patterns = SIGNS.map(|(_, sign)| format!("(?i){}", on_one_line(sign)));
    RegexSet::new(patterns).expect("the patterns are valid")
});

impl Cause {
    pub fn of(said: &str) -> Self {
        let first = PATTERNS.matches(said).into_iter().next();
        first.map_or(Self::Unknown, |index| SIGNS[index].0)
    }
}

#[cfg(test)]
mod tests {
    use super::Cause;

    #[track_caller]
    fn check(cause: Cause, messages: &[&str]) {
        for message in messages {
            assert_eq!(Cause::of(message), cause, "{message}");
        }
    }

    #[test]
    fn a_busy_or_unreachable_server_is_transient() {
        check(
            Cause::Transient,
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
            Cause::Spent,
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
            Cause::Login,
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
            Cause::Overflow,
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
            Cause::Unknown,
            &["", "The model `x` does not exist", "Internal error: bad id"],
        );
    }
}
