//! Answers an agent that asks before it acts, from the role's tools and the step's scope.

use crate::model::Tool;
use crate::provider::AgentRequest;
use agent_client_protocol_schema::v1::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, SelectedPermissionOutcome,
    ToolCall, ToolCallContent, ToolKind,
};

pub fn allows(request: &AgentRequest, call: &ToolCall) -> bool {
    let diffs = call.content.iter().filter_map(|content| {
        if let ToolCallContent::Diff(diff) = content {
            Some(&diff.path)
        } else {
            None
        }
    });
    let paths = call
        .locations
        .iter()
        .map(|location| &location.path)
        .chain(diffs);
    let paths: Vec<_> = paths.collect();
    let has = |tool| request.tools.contains(&tool);
    match call.kind {
        ToolKind::Read | ToolKind::Search => {
            has(Tool::Read) && paths.iter().all(|path| request.may_read(path))
        }
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => {
            !paths.is_empty() && paths.iter().all(|path| request.editable(path).is_some())
        }
        ToolKind::Execute => has(Tool::Shell),
        ToolKind::Fetch => has(Tool::Web),
        ToolKind::Think => true,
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

/// Never picks "always", which could outlive the step.
pub fn outcome(options: Vec<PermissionOption>, is_allowed: bool) -> RequestPermissionOutcome {
    let kind = if is_allowed {
        PermissionOptionKind::AllowOnce
    } else {
        PermissionOptionKind::RejectOnce
    };
    match options.into_iter().find(|option| option.kind == kind) {
        Some(option) => {
            RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(option.option_id))
        }
        None => RequestPermissionOutcome::Cancelled,
    }
}
