//! Answers an agent that asks before it acts, from the role's tools and the step's scope.

use crate::model::Tool;
use crate::provider::AgentRequest;
use agent_client_protocol_schema::v1::{ToolCall, ToolCallContent, ToolKind};
use std::path::{Component, Path, PathBuf};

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
    let paths: Vec<Option<PathBuf>> = paths
        .map(|path| resolved(&request.start().join(path)))
        .collect();
    let below = |path: &Option<PathBuf>, folder: &Path| {
        Some(
            path.as_ref()?
                .strip_prefix(resolved(folder)?)
                .ok()?
                .to_str()?
                .to_owned(),
        )
    };
    let has = |tool| request.tools.contains(&tool);
    match call.kind {
        ToolKind::Read | ToolKind::Search => {
            let is_readable = |path| {
                request
                    .readable
                    .iter()
                    .chain([&request.dir])
                    .any(|folder| below(path, folder).is_some())
            };
            has(Tool::Read) && paths.iter().all(is_readable)
        }
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => {
            let Some(in_scope) = request.scope.as_ref().map(|scope| scope.allows()) else {
                return false;
            };
            let is_own = |path| {
                below(path, &request.dir)
                    .is_some_and(|path| in_scope(&path) && !Path::new(&path).starts_with(".git"))
            };
            has(Tool::Edit) && !paths.is_empty() && paths.iter().all(is_own)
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

/// Where a path that may not exist yet leads, through any link. `None` if that cannot be told.
fn resolved(path: &Path) -> Option<PathBuf> {
    let existing = path
        .ancestors()
        .find(|part| part.symlink_metadata().is_ok())?;
    let rest = path.strip_prefix(existing).ok().filter(|rest| {
        rest.components()
            .all(|part| matches!(part, Component::Normal(_)))
    })?;
    Some(
        existing
            .canonicalize()
            .ok()?
            .components()
            .chain(rest.components())
            .collect(),
    )
}
