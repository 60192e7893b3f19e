//! Reads an HTTP response as `gh`, `glab` and `curl` print it with `--include`.

use jiff::Timestamp;
use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

/// GitHub asks for a minute's wait when it names no other.
const USUAL_WAIT: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Response {
    /// It is 0 if no response has come.
    pub status: u16,
    headers: HashMap<String, String>,
    pub body: String,
}

impl Response {
    /// Of several heads, as after a redirect, the last counts.
    pub fn parse(output: &[u8]) -> Self {
        let output = String::from_utf8_lossy(output);
        let mut rest = &*output;
        let mut response = Self::default();
        while rest.starts_with("HTTP/") {
            let status = rest.split_whitespace().nth(1);
            response.status = status.and_then(|it| it.parse().ok()).unwrap_or_default();
            response.headers.clear();
            while !rest.is_empty() {
                let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
                rest = after;
                if line.trim().is_empty() {
                    break;
                }
                if let Some((name, value)) = line.split_once(':') {
                    response
                        .headers
                        .insert(name.to_lowercase(), value.trim().into());
                }
            }
        }
        response.body = rest.into();
        response
    }

    pub fn number(&self, header: &str) -> Option<u64> {
        self.headers.get(header)?.parse().ok()
    }

    /// Gives only the query of the next page's link, so that the login goes to no other place.
    pub fn next_query(&self) -> Option<&str> {
        let mut links = self.headers.get("link")?.split('<');
        let next = links.find(|link| link.contains("rel=\"next\""))?;
        Some(next.split_once('>')?.0.split_once('?')?.1)
    }

    /// How long to wait before another try, if a failure is due to a rate limit.
    pub fn wait(&self, earlier_tries: u32) -> Option<Duration> {
        let is_spent = self.number("x-ratelimit-remaining") == Some(0);
        let asked = self.number("retry-after");
        let is_said = self.body.to_lowercase().contains("rate limit");
        let is_limited = match self.status {
            429 => true,
            403 => is_spent || is_said || asked.is_some(),
            // GraphQL reports its limits as errors in an ordinary response.
            200 => is_said,
            _ => false,
        };
        let now = Timestamp::now().as_second().unsigned_abs();
        let reset = self.number("x-ratelimit-reset").filter(|_| is_spent);
        let seconds = asked.or(reset.map(|reset| reset.saturating_sub(now).saturating_add(1)));
        is_limited.then(|| seconds.map_or(USUAL_WAIT * (1 << earlier_tries), Duration::from_secs))
    }
}

/// The error for a request that the forge has answered with a refusal.
#[derive(Debug)]
pub struct Refusal {
    pub status: u16,
    pub message: String,
}

impl Refusal {
    pub fn is_among(error: &anyhow::Error, statuses: &[u16]) -> bool {
        let refusal = error.downcast_ref::<Self>();
        refusal.is_some_and(|refusal| statuses.contains(&refusal.status))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Refusal {}

/// Gives `None` for what the login may not see. A forge may say of that that it does not exist.
pub fn if_permitted<T>(answer: anyhow::Result<T>) -> anyhow::Result<Option<T>> {
    match answer {
        Err(error) if Refusal::is_among(&error, &[403, 404]) => Ok(None),
        answer => answer.map(Some),
    }
}
