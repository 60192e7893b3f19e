//! What the APIs have in common.

use super::Response;
use serde_json::{Value, json};
use tiny_http::Header;

/// Server-sent events, each named after its `type` if it has one.
pub fn stream(events: &[Value]) -> Response {
    let name = |event: &Value| {
        event["type"]
            .as_str()
            .map(|name| format!("event: {name}\n"))
            .unwrap_or_default()
    };
    response(
        "text/event-stream",
        events
            .iter()
            .map(|event| format!("{}data: {event}\n\n", name(event)))
            .collect(),
    )
}

pub fn error(status: u16, message: &str) -> Response {
    let kind = match status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        429 => "rate_limit_error",
        _ => "api_error",
    };
    let body = json!({"type": "error", "error": {"type": kind, "message": message}});
    response("application/json", body.to_string()).with_status_code(status)
}

fn response(content_type: &str, body: String) -> Response {
    Response::from_data(body).with_header(Header::from_bytes("content-type", content_type).unwrap())
}

pub fn id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Content is a string or a list of blocks.
pub fn text(content: &Value) -> String {
    content
        .as_str()
        .into_iter()
        .chain(list(content).filter_map(|block| block["text"].as_str()))
        .collect()
}
