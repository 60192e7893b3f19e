//! What flow writes to Claude Code: the brief, and the answers to its requests for permission.
//!
//! No rule can let Claude Code edit a file that configures a tool, such as `.npmrc`: it always asks.
//! flow allows such edits in a writer's scope, and refuses every other request.

use super::event::ToolRequest;
use crate::model::Tool;
use crate::provider::AgentRequest;
use serde_json::{Value, json};
use std::path::Path;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

const REFUSAL: &str = "This step may not do that, and there is nobody to ask.";

/// Claude Code's standard input. The default value is closed.
#[derive(Default)]
pub struct Input(Option<UnboundedSender<Vec<u8>>>);

impl Input {
    /// Opens the input with one message, made of `texts`.
    pub fn open(texts: &[String]) -> (Self, UnboundedReceiver<Vec<u8>>) {
        let (sender, receiver) = unbounded_channel();
        let input = Self(Some(sender));
        let blocks = texts
            .iter()
            .map(|text| json!({ "type": "text", "text": text }));
        let message = json!({ "role": "user", "content": Value::from_iter(blocks) });
        input.send(&json!({ "type": "user", "message": message }));
        (input, receiver)
    }

    pub fn answer(&self, question: &str, is_allowed: bool) {
        let decision = if is_allowed {
            json!({ "behavior": "allow" })
        } else {
            json!({ "behavior": "deny", "message": REFUSAL })
        };
        let response =
            json!({ "subtype": "success", "request_id": question, "response": decision });
        self.send(&json!({ "type": "control_response", "response": response }));
    }

    /// Until its input is closed, the program waits for another message.
    pub fn close(&mut self) {
        self.0 = None;
    }

    fn send(&self, message: &Value) {
        if let Some(sender) = &self.0 {
            // The program may have ended.
            _ = sender.send(format!("{message}\n").into_bytes());
        }
    }
}

/// By editing these files, an agent could widen its own permissions or the next agent's.
const NEVER: [&str; 4] = [".git", ".claude", ".claude.json", ".mcp.json"];

pub fn may_ask(request: &AgentRequest) -> bool {
    request.tools.contains(&Tool::Edit)
}

pub fn allows(request: &AgentRequest, question: &ToolRequest) -> bool {
    let is_edit = matches!(question.tool_name.as_str(), "Edit" | "Write");
    // The question must not come from a rule of the user's, or from a path that looks suspect.
    let is_routine = question.decision_reason_type.as_deref() == Some("safetyCheck")
        && question.classifier_approvable == Some(true);
    let path = question.input["file_path"].as_str().map(Path::new);
    let Some(path) = path.and_then(|path| request.editable(path)) else {
        return false;
    };
    let is_barred = |part: &str| NEVER.iter().any(|name| part.eq_ignore_ascii_case(name));
    is_edit && is_routine && !path.split('/').any(is_barred)
}
