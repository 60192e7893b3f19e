//! Anthropic's Messages API, streamed.

use super::wire::{error, id, list, stream, text};
use super::{Action, INPUT_TOKENS, OUTPUT_TOKENS, Request, Response, ToolResult};
use serde_json::{Value, json};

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
                request.results.push(ToolResult {
                    text: text(&block["content"]),
                    failed: block["is_error"] == true,
                });
            } else {
                request.hear(block["text"].as_str().unwrap_or_default());
            }
        }
    }
    request
}

pub fn write(actions: &[Action], request: &Request) -> Response {
    let mut blocks = Vec::new();
    let mut stop_reason = "end_turn";
    for (index, action) in actions.iter().enumerate() {
        let (block, delta) = match action {
            Action::Say(text) => (
                json!({"type": "text", "text": ""}),
                json!({"type": "text_delta", "text": text}),
            ),
            Action::Call { tool, input } => {
                stop_reason = "tool_use";
                (
                    json!({"type": "tool_use", "id": id("toolu"), "name": tool, "input": {}}),
                    json!({"type": "input_json_delta", "partial_json": input.to_string()}),
                )
            }
            Action::Fail { status, message } => return error(*status, message),
        };
        blocks.extend([
            json!({"type": "content_block_start", "index": index, "content_block": block}),
            json!({"type": "content_block_delta", "index": index, "delta": delta}),
            json!({"type": "content_block_stop", "index": index}),
        ]);
    }
    let usage = json!({
        "input_tokens": INPUT_TOKENS - CACHE_READS - CACHE_WRITES,
        "cache_read_input_tokens": CACHE_READS,
        "cache_creation_input_tokens": CACHE_WRITES,
        "output_tokens": 1,
    });
    let message = json!({
        "type": "message", "id": id("msg"), "role": "assistant", "model": request.model, "content": [], "usage": usage,
    });
    let mut events = vec![json!({"type": "message_start", "message": message})];
    events.extend(blocks);
    events.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": OUTPUT_TOKENS}}),
        json!({"type": "message_stop"}),
    ]);
    stream(&events)
}
