use super::lines;
use crate::model::{Conversation, Effort, Scope, Tool};
use crate::process::Limits;
use serde::{Deserialize, Serialize};
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

/// The name under which an agent knows the MCP server with the team tools.
pub const TEAM_SERVER: &str = "flow";
/// The argument that makes flow that server. The run's folder and the member's step follow.
pub const TEAM_TOOLS_ARGUMENT: &str = "--team-tools";

/// One piece of work for an agent program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentRequest {
    pub brief: String,
    /// The workspace, and the only folder that the agent may edit.
    pub dir: PathBuf,
    /// The user's own checkout, whose settings and trust the agent has. `dir`, if it works in place.
    pub checkout: PathBuf,
    /// Where in the workspace the agent starts, if not at its root.
    pub subfolder: Option<PathBuf>,
    /// Further folders that it may read.
    pub readable: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
    /// Already in the provider's own terms. `None` leaves the choice to the program.
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub tools: Vec<Tool>,
    /// What a writer may change, for a program that asks before it edits.
    pub scope: Option<Scope>,
    pub max_turns: u32,
    pub timeout: Duration,
    pub conversation: Conversation,
    /// The program and arguments of the MCP server with the team tools.
    pub team_tools: Option<Vec<String>>,
}

impl AgentRequest {
    pub fn start(&self) -> &Path {
        self.subfolder.as_ref().unwrap_or(&self.dir)
    }

    /// The workspace, if the program must be told of it because it starts further down.
    pub fn above(&self) -> Option<&PathBuf> {
        self.subfolder.as_ref().map(|_| &self.dir)
    }

    /// The MCP servers that the agent may use.
    pub fn servers(&self) -> impl Iterator<Item = &str> {
        let named = self.tools.iter().filter_map(|tool| {
            if let Tool::Mcp(server) = tool {
                Some(server.as_str())
            } else {
                None
            }
        });
        named.chain(self.team_tools.is_some().then_some(TEAM_SERVER))
    }

    /// A program's own names for those of `tools` that the agent does not have.
    pub fn lacking<'a>(
        &'a self,
        tools: &'a [(Tool, &[&'static str])],
    ) -> impl Iterator<Item = &'static str> {
        tools
            .iter()
            .filter(|(tool, _)| !self.tools.contains(tool))
            .flat_map(|(_, names)| names.iter().copied())
    }

    pub fn may_read(&self, path: &Path) -> bool {
        let mut folders = self.readable.iter().chain([&self.dir]);
        folders.any(|folder| self.below(folder, path).is_some())
    }

    /// The file's path from the workspace's root, if the agent may edit it.
    pub fn editable(&self, path: &Path) -> Option<String> {
        let in_scope = self.scope.as_ref()?.allows();
        let path = self.below(&self.dir, path)?;
        let is_own = in_scope(&path) && !Path::new(&path).starts_with(".git");
        (self.tools.contains(&Tool::Edit) && is_own).then_some(path)
    }

    /// Where in `folder` a path that the agent has given leads.
    fn below(&self, folder: &Path, path: &Path) -> Option<String> {
        let path = resolved(&self.start().join(path))?;
        let rest = path.strip_prefix(resolved(folder)?).ok()?;
        rest.to_str().map(String::from)
    }

    /// For a program that streams events.
    pub fn limits(&self) -> Limits {
        Limits {
            timeout: Some(self.timeout),
            silence: Some(lines::SILENCE),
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
