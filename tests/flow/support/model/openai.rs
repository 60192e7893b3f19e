//! OpenAI's Responses and Chat Completions APIs, streamed.

use super::wire::{error, id, list, stream, text};
use super::{Action, INPUT_TOKENS, OUTPUT_TOKENS, Request, Response, ToolResult};
use serde_json::{Value, json};

pub fn read(body: &Value) -> Request {
    let mut request = Request {
        model: body["model"].as_str().unwrap_or_default().into(),
        ..Request::default()
    };
    request.tools = list(&body["tools"])
        .filter_map(|tool| tool["function"]["name"].as_str())
        .map(String::from)
        .collect();
    // opencode asks for a title beside each conversation.
    request.is_aside = body["messages"].is_array()
        && text(&body["messages"][0]["content"]).contains("title generator");
    for item in list(&body["input"]).chain(list(&body["messages"])) {
        if item["role"] == "user" {
            request.hear(&text(&item["content"]));
        } else if item["role"] == "tool" || item.get("output").is_some() {
            request.results.push(ToolResult {
                text: text(&item["content"]) + &text(&item["output"]),
                failed: false,
            });
        }
    }
    request
}

/// A tool whose input is a string is a custom one, and one named `A.B` is in the namespace A.
pub fn write_response(actions: &[Action], _: &Request) -> Response {
    let mut events = vec![json!({"type": "response.created", "response": {"id": id("resp")}})];
    for (index, action) in actions.iter().enumerate() {
        let item = match action {
            Action::Say(text) => {
                json!({"type": "message", "id": id("msg"), "role": "assistant", "content": [{"type": "output_text", "text": text}]})
            }
            Action::Call {
                tool,
                input: Value::String(input),
            } => {
                json!({"type": "custom_tool_call", "call_id": id("call"), "name": tool, "input": input})
            }
            Action::Call { tool, input } => {
                let (namespace, name) = tool
                    .split_once('.')
                    .map_or((None, tool.as_str()), |(namespace, name)| {
                        (Some(namespace), name)
                    });
                json!({"type": "function_call", "call_id": id("call"), "namespace": namespace, "name": name, "arguments": input.to_string()})
            }
            Action::Fail { status, message } => return error(*status, message),
        };
        // opencode reads a message only from these.
        if let Action::Say(text) = action {
            let empty =
                json!({"type": "message", "id": item["id"], "role": "assistant", "content": []});
            events.extend([
            json!({"type": "response.output_item.added", "output_index": index, "item": empty}),
            json!({"type": "response.output_text.delta", "output_index": index, "item_id": item["id"], "delta": text}),
        ]);
        }
        events.push(
            json!({"type": "response.output_item.done", "output_index": index, "item": item}),
        );
    }
    let usage = json!({"input_tokens": INPUT_TOKENS, "input_tokens_details": {"cached_tokens": INPUT_TOKENS / 2}, "output_tokens": OUTPUT_TOKENS, "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS});
    events.push(
        json!({"type": "response.completed", "response": {"id": id("resp"), "usage": usage}}),
    );
    stream(&events)
}

pub fn write_chat(actions: &[Action], _: &Request) -> Response {
    let mut events = Vec::new();
    let mut reason = "stop";
    for (index, action) in actions.iter().enumerate() {
        let delta = match action {
            Action::Say(text) => json!({"content": text}),
            Action::Call { tool, input } => {
                reason = "tool_calls";
                let function = json!({"name": tool, "arguments": input.to_string()});
                json!({"tool_calls": [{"index": index, "id": id("call"), "type": "function", "function": function}]})
            }
            Action::Fail { status, message } => return error(*status, message),
        };
        events.push(json!({"choices": [{"index": 0, "delta": delta}]}));
    }
    let usage = json!({"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS});
    events.push(
        json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage}),
    );
    stream(&events)
}
