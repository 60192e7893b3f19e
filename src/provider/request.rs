//! What an agent is asked to do, and the program that is started to do it.

use super::stream;
use crate::model::{Conversation, Effort, Scope, Tool};
use crate::process::{Job, Limits};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

/// The name under which an agent knows the MCP server with the team tools.
pub const TEAM_SERVER: &str = "flow";
/// This argument makes flow that MCP server. The run's folder and the member's step follow it.
pub const TEAM_TOOLS_ARGUMENT: &str = "--team-tools";

/// One piece of work for an agent program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentRequest {
    pub brief: String,
    /// The workspace, and the only folder that the agent may edit.
    pub dir: PathBuf,
    /// The user's checkout, whose settings and trust apply. It is `dir` for work in place.
    pub checkout: PathBuf,
    /// Where in the workspace the agent starts, if not at its root.
    pub subfolder: Option<PathBuf>,
    /// The other folders that the agent may read.
    pub readable: Vec<PathBuf>,
    /// In the sandbox, where the private copy of the program's own folder is stored.
    #[serde(default)]
    pub program_folder: Option<PathBuf>,
    pub env: Vec<(String, String)>,
    /// The provider's own name for the model. `None` leaves the choice to the program.
    pub model: Option<String>,
    pub effort: Option<Effort>,
    pub tools: Vec<Tool>,
    /// What a writer may change, for a program that asks before it edits.
    pub scope: Option<Scope>,
    pub max_turns: u32,
    /// The US dollars after which the agent is to stop, if its program can see to that.
    #[serde(default)]
    pub budget: Option<f64>,
    pub timeout: Duration,
    pub conversation: Conversation,
    /// The program and arguments of the MCP server with the team tools.
    pub team_tools: Option<Vec<String>>,
}

impl AgentRequest {
    pub fn start(&self) -> &Path {
        self.subfolder.as_ref().unwrap_or(&self.dir)
    }

    /// Returns the workspace's root if the agent starts below it, so that it must be told of it.
    pub fn root_if_above(&self) -> Option<&PathBuf> {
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

    /// Returns a program's own names for each of `tools` that the agent does not have.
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

    /// Returns the file's path from the workspace's root, if the agent may edit the file.
    pub fn editable(&self, path: &Path) -> Option<String> {
        let in_scope = self.scope.as_ref()?.allows();
        let path = self.below(&self.dir, path)?;
        let is_own = in_scope(&path) && !Path::new(&path).starts_with(".git");
        (self.tools.contains(&Tool::Edit) && is_own).then_some(path)
    }

    /// Resolves a path that the agent has given, relative to `folder`. `None` means outside it.
    fn below(&self, folder: &Path, path: &Path) -> Option<String> {
        let path = resolved(&self.start().join(path))?;
        let rest = path.strip_prefix(resolved(folder)?).ok()?;
        rest.to_str().map(String::from)
    }

    /// Returns the time limits for a program that streams events.
    pub fn limits(&self) -> Limits {
        Limits {
            timeout: Some(self.timeout),
            silence: Some(stream::SILENCE),
        }
    }
}

/// Resolves the links in a path that may not exist yet. `None` means that this cannot be done.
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

/// An agent program, as the configuration starts it.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub name: String,
    pub args: Vec<String>,
    pub env: Vec<(String, String)>,
}

impl Program {
    pub fn job(&self, request: &AgentRequest, args: Vec<String>) -> Job {
        Job {
            program: self.name.clone(),
            args: [self.args.clone(), args].concat(),
            dir: request.start().into(),
            env: [self.env.clone(), request.env.clone()].concat(),
        }
    }
}

/// Returns a variable as a program sees it that gets `env` on top of flow's own environment. An
/// empty variable counts as unset.
pub fn variable(env: &[(String, String)], name: &str) -> Option<OsString> {
    let given = env.iter().rfind(|(other, _)| other == name);
    let value = given.map_or_else(|| std::env::var_os(name), |(_, value)| Some(value.into()));
    value.filter(|value| !value.is_empty())
}
