//! Answers an agent that asks before it acts, from the role's tools and the step's scope.

use super::Dialect;
use super::turn::ToolCall;
use crate::model::Tool;
use crate::provider::AgentRequest;
use crate::provider::json::list;
use serde_json::{Value as Json, json};
use std::path::PathBuf;

pub fn allows(request: &AgentRequest, call: &ToolCall, dialect: Dialect) -> bool {
    let paths: Vec<_> = call.locations.iter().chain(&call.diffs).collect();
    let has = |tool| request.tools.contains(&tool);
    let is_editable = |path: &PathBuf| request.editable(path).is_some();
    match call.kind.as_str() {
        "read" | "search" => has(Tool::Read) && paths.iter().all(|path| request.may_read(path)),
        // The protocol lets a call name no file. flow still measures what a writer has changed.
        // Gemini CLI and opencode name theirs, so a call of theirs with none is refused.
        "edit" | "delete" | "move" if paths.is_empty() => {
            dialect == Dialect::Plain
                && has(Tool::Edit)
                && request.scope.is_some()
                && call.arguments.iter().all(is_editable)
        }
        "edit" | "delete" | "move" => paths.into_iter().all(is_editable),
        "execute" => has(Tool::Shell),
        "fetch" => has(Tool::Web),
        "think" => true,
        _ => {
            let name = call
                .name
                .as_ref()
                .unwrap_or(&call.title)
                .trim_start_matches("mcp__");
            request.servers().any(|server| {
                name.strip_prefix(server)
                    .is_some_and(|tool| tool.starts_with(['_', '/', '.']))
            })
        }
    }
}

/// Finds the id of the option of `kind`, among the options that a request offers.
pub fn option<'a>(options: &'a Json, kind: &str) -> Option<&'a str> {
    list(options).find(|option| option["kind"] == kind)?["optionId"].as_str()
}

/// Picks the option that allows or rejects once. An "always" could outlive the step.
pub fn outcome(options: &Json, is_allowed: bool) -> Json {
    let kind = if is_allowed {
        "allow_once"
    } else {
        "reject_once"
    };
    match option(options, kind) {
        Some(id) => json!({ "outcome": "selected", "optionId": id }),
        None => cancelled(),
    }
}

pub fn cancelled() -> Json {
    json!({ "outcome": "cancelled" })
}
