//! The trait that each kind of agent program implements.

use super::{AgentRequest, Fault, Listener};
use crate::model::{Agent, Problem, ProgramNeeds, Sandbox, Session, Terms, Usage};
use crate::process::Launcher;
use futures_util::future::LocalBoxFuture;
use std::io;
use std::path::Path;

pub trait Provider {
    fn abilities(&self) -> Abilities;

    /// Lists how the provider falls short of `work`. Each item completes the sentence "It …".
    fn caveats(&self, _: PlannedWork) -> Vec<String> {
        Vec::new()
    }

    fn needs(&self) -> ProgramNeeds {
        ProgramNeeds::default()
    }

    /// Refuses a sandbox in which the program, with its `needs`, could not reach its model.
    fn check_access(&self, _: &Sandbox, _checkout: &Path) -> Result<(), Problem> {
        Ok(())
    }

    /// Has one agent do one piece of work. `Err` means that flow itself could not go on.
    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>>;
}

/// The limits that a provider enforces. The blueprint warns of those that it does not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Abilities {
    pub tools: bool,
    pub turns: bool,
    pub cost: bool,
    /// Whether the program can be given an MCP server.
    pub team_tools: bool,
    /// Whether the program has a sandbox of its own, which must then work inside flow's.
    pub own_sandbox: bool,
}

/// What a step will ask of a provider, as far as is known before the run.
#[derive(Clone, Copy)]
pub struct PlannedWork<'a> {
    pub agent: &'a Agent,
    pub terms: &'a Terms,
    /// The user's own checkout of the step's repo.
    pub checkout: &'a Path,
}

#[derive(Clone, Debug)]
pub struct Reply {
    pub answer: Result<String, Fault>,
    pub usage: Usage,
    pub session: Option<Session>,
}

impl Reply {
    /// Makes the reply for a request that never reached the program.
    pub(super) fn unstarted(request: &AgentRequest, fault: Fault) -> Self {
        Self {
            answer: Err(fault),
            usage: Usage::default(),
            session: request.conversation.resumed(),
        }
    }
}
