//! No rule can let Claude Code edit a file that configures a tool, such as `.npmrc`: it always asks.
//! flow says yes to those in a writer's scope, and no to every other question.

use super::event::Question;
use crate::model::Tool;
use crate::provider::AgentRequest;
use std::path::Path;

/// With these an agent could widen its own permissions, or those of the next one.
const NEVER: [&str; 4] = [".git", ".claude", ".claude.json", ".mcp.json"];

pub fn may_ask(request: &AgentRequest) -> bool {
    request.tools.contains(&Tool::Edit)
}

pub fn allows(request: &AgentRequest, question: &Question) -> bool {
    let is_edit = matches!(question.tool_name.as_str(), "Edit" | "Write");
    // Not a rule of the user's that asks, nor a path that the program finds suspect.
    let is_routine = question.decision_reason_type.as_deref() == Some("safetyCheck")
        && question.classifier_approvable == Some(true);
    let path = question.input["file_path"].as_str().map(Path::new);
    let Some(path) = path.and_then(|path| request.editable(path)) else {
        return false;
    };
    let is_barred = |part: &str| NEVER.iter().any(|name| part.eq_ignore_ascii_case(name));
    is_edit && is_routine && !path.split('/').any(is_barred)
}
