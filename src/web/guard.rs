//! Admits only requests that have the link's token and do not come from another site.

use anyhow::{Result, ensure};
use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

pub async fn guard(State(token): State<String>, request: Request, next: Next) -> Response {
    let mut response = match admit(&token, &request) {
        Ok(()) => next.run(request).await,
        Err(refusal) => (StatusCode::FORBIDDEN, refusal.to_string()).into_response(),
    };
    let headers = [
        (header::CACHE_CONTROL, "no-store"),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub(super) fn admit(token: &str, request: &Request) -> Result<()> {
    // A header that is not text counts as empty, and so matches nothing.
    let header = |name| {
        request
            .headers()
            .get(name)
            .map(|value| value.to_str().unwrap_or_default())
    };
    // Any port will do, so that a tunnel works. Any other host name could belong to a web site.
    let host = header(header::HOST).unwrap_or_default();
    ensure!(
        matches!(host.split(':').next(), Some("127.0.0.1" | "localhost")),
        "this is only served as 127.0.0.1 or localhost"
    );
    ensure!(
        header(header::ORIGIN).is_none_or(|origin| origin == format!("http://{host}")),
        "this is not for other sites"
    );
    let in_link = request
        .uri()
        .query()
        .and_then(|query| query.strip_prefix("token="))
        .filter(|_| request.uri().path() == "/");
    let given = header(header::AUTHORIZATION)
        .and_then(|value| value.strip_prefix("Bearer "))
        .or(in_link)
        .unwrap_or_default();
    // The comparison takes the same time however much of the token is right.
    let difference = given
        .bytes()
        .zip(token.bytes())
        .fold(0, |difference, (ours, theirs)| difference | (ours ^ theirs));
    ensure!(
        given.len() == token.len() && difference == 0,
        "This link is not the current one. Each `flow ui` prints a new link: open that, or run `flow ui` again."
    );
    Ok(())
}
