//! Drives agent programs: a file for each, behind one trait. Knows nothing of playbooks.

mod acp;
mod claude;
mod codex;
mod command;
mod fault;
mod lines;
mod quota;
mod registry;
#[cfg(any(test, feature = "fuzz"))]
pub mod replay;
pub mod scripted;
mod transcript;

pub use fault::{Fault, FaultKind};
pub use registry::{Registry, provider_name};

use crate::model::{Conversation, Scope, Session, Tool, Usage};
use crate::process::{Job, Launcher, Limits};
use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The name under which an agent knows the MCP server with the team tools.
const TEAM_SERVER: &str = "flow";

/// The argument that makes flow that server. The run's folder and the member's step follow.
pub const TEAM_TOOLS_ARGUMENT: &str = "--team-tools";

const STARTS_AFRESH: &[u8] =
    b"The earlier conversation cannot be carried on, so a new one starts.\n";

pub trait Provider {
    fn abilities(&self) -> Abilities;

    /// Completes "It …" with how it falls short for an agent with these tools, whose step may have a `dir`.
    fn caveat(&self, _tools: &[Tool], _has_dir: bool) -> Option<&'static str> {
        None
    }

    /// Has one agent do one piece of work. `Err` means that flow itself could not go on.
    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>>;
}

/// What a provider enforces or offers. The blueprint names what it does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    pub tools: bool,
    pub turns: bool,
    pub cost: bool,
    /// Whether it can be given an MCP server.
    pub team_tools: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentRequest {
    pub brief: String,
    /// The workspace, and the only folder that the agent may edit.
    pub dir: PathBuf,
    /// Where in the workspace the agent starts, if not at its root.
    pub subfolder: Option<PathBuf>,
    /// Further folders that it may read.
    pub readable: Vec<PathBuf>,
    pub env: Vec<(String, String)>,
    /// Already in the provider's own terms. `None` leaves the choice to the program.
    pub model: Option<String>,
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
    fn start(&self) -> &Path {
        self.subfolder.as_ref().unwrap_or(&self.dir)
    }

    /// The workspace, if the program must be told of it because it starts further down.
    fn above(&self) -> Option<&PathBuf> {
        self.subfolder.as_ref().map(|_| &self.dir)
    }

    /// The MCP servers that the agent may use.
    fn servers(&self) -> impl Iterator<Item = &str> {
        let named = self.tools.iter().filter_map(|tool| {
            if let Tool::Mcp(server) = tool {
                Some(server.as_str())
            } else {
                None
            }
        });
        named.chain(self.team_tools.is_some().then_some(TEAM_SERVER))
    }

    /// For a program that streams events.
    fn limits(&self) -> Limits {
        Limits {
            timeout: Some(self.timeout),
            silence: Some(lines::SILENCE),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub answer: Result<String, Fault>,
    pub usage: Usage,
    pub session: Option<Session>,
}

/// Hears an agent while it works.
pub trait Listener {
    /// Called as soon as the conversation exists, so that it can be carried on after a crash.
    fn session(&mut self, session: &Session);

    /// One line on what the agent is doing now, such as `Edit src/main.rs`.
    fn activity(&mut self, activity: &str);

    /// Adds to the step's log, which people read: messages, tool calls, the program's errors.
    fn log(&mut self, bytes: &[u8]) -> io::Result<()>;
}

/// An agent program, as the configuration starts it.
#[derive(Clone, Debug, Default)]
struct Program {
    name: String,
    args: Vec<String>,
    env: Vec<(String, String)>,
}

impl Program {
    fn job(&self, request: &AgentRequest, args: Vec<String>) -> Job {
        Job {
            program: self.name.clone(),
            args: [self.args.clone(), args].concat(),
            dir: request.start().into(),
            env: [self.env.clone(), request.env.clone()].concat(),
        }
    }
}
