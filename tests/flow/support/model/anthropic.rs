//! Anthropic's Messages API, streamed.

use super::{Action, INPUT_TOKENS, OUTPUT_TOKENS, Request, Response, ToolResult};
use serde_json::{Value, json};
use tiny_http::Header;

/// Claude Code lists this among its tools, and it does nothing.
const NO_TOOL: &str = "DeferredToolPlaceholder";
const CACHE_READS: u64 = 500;
const CACHE_WRITES: u64 = 200;

pub fn read(body: &Value) -> Request {
    let mut request = Request {
        model: body["model"].as_str().unwrap_or_default().into(),
        tools: list(&body["tools"])
            .filter_map(|tool| tool["name"].as_str())
            .filter(|&name| name != NO_TOOL)
            .map(String::from)
            .collect(),
        ..Request::default()
    };
    for message in list(&body["messages"]).filter(|message| message["role"] == "user") {
        request.hear(message["content"].as_str().unwrap_or_default());
        for block in list(&message["content"]) {
            if block["type"] == "tool_result" {
                request.results.push(ToolResult { text: text(&block["content"]), failed: block["is_error"] == true });
            } else {
                request.hear(block["text"].as_str().unwrap_or_default());
            }
        }
    }
    request
}

pub fn write(action: &Action, request: &Request) -> Response {
    let (block, delta, stop_reason) = match action {
        Action::Say(text) => {
            (json!({"type": "text", "text": ""}), json!({"type": "text_delta", "text": text}), "end_turn")
        }
        Action::Call { tool, input } => (
            json!({"type": "tool_use", "id": id("toolu"), "name": tool, "input": {}}),
            json!({"type": "input_json_delta", "partial_json": input.to_string()}),
            "tool_use",
        ),
        Action::Fail { status, message } => return error(*status, message),
    };
    let usage = json!({
        "input_tokens": INPUT_TOKENS - CACHE_READS - CACHE_WRITES,
        "cache_read_input_tokens": CACHE_READS,
        "cache_creation_input_tokens": CACHE_WRITES,
        "output_tokens": 1,
    });
    let message = json!({
        "type": "message", "id": id("msg"), "role": "assistant", "model": request.model, "content": [], "usage": usage,
    });
    let events = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": block}),
        json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ];
    let stream = events.map(|event| format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap()));
    response("text/event-stream", stream.concat())
}

fn error(status: u16, message: &str) -> Response {
    let kind = match status {
        400 => "invalid_request_error",
        401 => "authentication_error",
        429 => "rate_limit_error",
        529 => "overloaded_error",
        _ => "api_error",
    };
    let body = json!({"type": "error", "error": {"type": kind, "message": message}});
    response("application/json", body.to_string()).with_status_code(status)
}

fn response(content_type: &str, body: String) -> Response {
    Response::from_data(body).with_header(Header::from_bytes("content-type", content_type).unwrap())
}

fn id(prefix: &str) -> String {
    format!("{prefix}_{:016x}", fastrand::u64(..))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// Content is a string or a list of blocks.
fn text(content: &Value) -> String {
    content.as_str().into_iter().chain(list(content).filter_map(|block| block["text"].as_str())).collect()
}
