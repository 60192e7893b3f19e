//! Codex, in its `exec` mode.

mod arguments;
mod caches;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
pub(super) mod namespaces;
mod permissions;
pub(super) mod reader;
mod rollout;
mod servers;
mod settings;
mod trust;
mod user_permissions;

use super::stream::Lines;
use super::{
    Abilities, AgentRequest, Fault, Listener, PlannedWork, Program, Provider, Reply, needs,
};
use crate::model::{Conversation, ProgramNeeds, Tool};
use crate::process::{Launcher, Stream};
use futures_util::future::LocalBoxFuture;
use reader::Reader;
use rollout::Rollout;
use serde_json::Value as Json;
use std::io;

/// Each of these flags makes Codex drop or widen the permissions that flow sets.
const SANDBOX_FLAGS: [&str; 6] = [
    "-s",
    "--sandbox",
    "--add-dir",
    "--approve-for-me",
    "--yolo",
    "--dangerously-bypass-approvals-and-sandbox",
];

/// An argument that ends in one of these turns Codex's sandbox off.
const NO_SANDBOX: [&str; 3] = [
    "danger-full-access",
    "--yolo",
    "--dangerously-bypass-approvals-and-sandbox",
];

pub struct Codex(pub(super) Program);

impl Provider for Codex {
    fn abilities(&self) -> Abilities {
        let is_off = |argument: &String| NO_SANDBOX.iter().any(|word| argument.ends_with(word));
        Abilities {
            tools: true,
            turns: true,
            cost: false,
            team_tools: true,
            own_sandbox: !self.0.args.iter().any(is_off),
        }
    }

    fn caveats(&self, work: PlannedWork) -> Vec<String> {
        let mut caveats = Vec::new();
        if !work.agent.tools.contains(&Tool::Shell) {
            let caveat = "gives every agent a shell, in a sandbox that only a writer can write in";
            caveats.push(caveat.into());
        }
        let flags = self.0.args.iter().filter_map(|it| it.split('=').next());
        for flag in flags.filter(|flag| SANDBOX_FLAGS.contains(flag)) {
            caveats.push(format!(
                "has `{flag}` in its `command`, so flow cannot limit where its agents write"
            ));
        }
        caveats
    }

    fn needs(&self) -> ProgramNeeds {
        needs::codex(&self.0)
    }

    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            let settings = match self.settings(request, launcher).await? {
                Ok(settings) => settings,
                Err(fault) => return Ok(Reply::unstarted(request, fault)),
            };
            let stored = request.program_folder.clone();
            let home = stored.unwrap_or_else(|| settings::codex_home(&self.0));
            let mut conversation = &request.conversation;
            loop {
                let mut reader = Reader::new(request, conversation, listener);
                reader.rollout = Some(Rollout::new(&home));
                let mut lines = Lines::default();
                let job = self
                    .0
                    .job(request, arguments::build(request, conversation, &settings)?);
                let read = |stream, bytes: &[u8]| {
                    match stream {
                        Stream::Out => lines
                            .push(bytes)
                            .iter()
                            .try_for_each(|line| reader.line(line))?,
                        Stream::Err => reader.tail.push(bytes),
                    }
                    Ok(reader.next())
                };
                let exit = launcher
                    .run(job, request.brief.as_bytes(), request.limits(), read)
                    .await?;
                if conversation.session().is_none() || !reader.is_dead_end(exit) {
                    return reader.reply(exit);
                }
                listener.starts_afresh()?;
                conversation = &Conversation::Fresh;
            }
        })
    }
}

impl Codex {
    /// Returns the settings that depend on the user's own: trust, permissions and MCP servers.
    async fn settings(
        &self,
        request: &AgentRequest,
        launcher: &Launcher,
    ) -> io::Result<Result<Vec<(String, Json)>, Fault>> {
        let users = match settings::read(&self.0, request) {
            Ok(users) => users,
            Err(error) => return Ok(Err(Fault::lasting(format!("{error:#}")))),
        };
        let trust = trust::for_worktree(&users, request);
        let servers = servers::find(&self.0, request, &trust, launcher).await?;
        let trust = trust.into_iter().map(|(key, value)| (key.into(), value));
        let settings = trust.chain(permissions::settings(&users, request, launcher));
        Ok(servers.map(|servers| settings.chain([("mcp_servers".into(), servers)]).collect()))
    }
}
