//! The Gemini API, streamed.

use super::wire::{error, list, stream};
use super::{Action, INPUT_TOKENS, OUTPUT_TOKENS, Request, Response, ToolResult};
use serde_json::{Value, json};

pub fn read(body: &Value) -> Request {
    let tools = list(&body["tools"]).flat_map(|tools| list(&tools["functionDeclarations"]));
    let mut request = Request {
        tools: tools
            .filter_map(|tool| tool["name"].as_str())
            .map(String::from)
            .collect(),
        ..Request::default()
    };
    for part in list(&body["contents"])
        .filter(|content| content["role"] == "user")
        .flat_map(|content| list(&content["parts"]))
    {
        match part["functionResponse"].get("response") {
            Some(result) => request.results.push(ToolResult {
                text: result.to_string(),
                failed: result.get("error").is_some(),
            }),
            None => request.hear(part["text"].as_str().unwrap_or_default()),
        }
    }
    request
}

pub fn write(actions: &[Action], _: &Request) -> Response {
    let mut parts = Vec::new();
    for action in actions {
        parts.push(match action {
            Action::Say(text) => json!({"text": text}),
            Action::Call { tool, input } => json!({"functionCall": {"name": tool, "args": input}}),
            Action::Fail { status, message } => return error(*status, message),
        });
    }
    let usage = json!({"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS});
    stream(&[
        json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}], "usageMetadata": usage}),
    ])
}
