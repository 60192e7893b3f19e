//! Codex, in its `exec` mode.

mod arguments;
mod event;
pub(super) mod reader;
mod servers;

use super::lines::Lines;
use super::{Abilities, AgentRequest, Assignment, Listener, Program, Provider, Reply};
use crate::model::{Conversation, Tool, Usage};
use crate::process::{Exit, Launcher, Stream};
use futures_util::future::LocalBoxFuture;
use reader::Reader;
use servers::Servers;
use std::io;

pub struct Codex(pub(super) Program);

impl Provider for Codex {
    fn abilities(&self) -> Abilities {
        Abilities {
            tools: true,
            turns: true,
            cost: false,
            team_tools: true,
        }
    }

    fn caveats(&self, assignment: Assignment) -> Vec<String> {
        let mut caveats = Vec::new();
        if !assignment.agent.tools.contains(&Tool::Shell) {
            let caveat = "gives every agent a shell, in a sandbox that only a writer can write in";
            caveats.push(caveat.into());
        }
        caveats
    }

    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            let servers = match servers::find(&self.0, request, launcher).await? {
                Servers::Settings(servers) => servers,
                Servers::Unusable(fault) => {
                    let session = request.conversation.resumed();
                    return Ok(Reply {
                        answer: Err(fault),
                        usage: Usage::default(),
                        session,
                    });
                }
            };
            let mut conversation = &request.conversation;
            loop {
                let mut reader = Reader::new(request, conversation, listener);
                let mut lines = Lines::default();
                let job = self
                    .0
                    .job(request, arguments::build(request, conversation, &servers)?);
                let read = |stream, bytes: &[u8]| {
                    match stream {
                        Stream::Out => lines
                            .push(bytes)
                            .iter()
                            .try_for_each(|line| reader.line(line))?,
                        Stream::Err => reader.last_words.hear(bytes),
                    }
                    Ok(reader.next())
                };
                let exit = launcher
                    .run(job, request.brief.as_bytes(), request.limits(), read)
                    .await?;
                if reader.has_begun()
                    || conversation.session().is_none()
                    || !matches!(exit, Exit::Code(_))
                {
                    return reader.reply(exit);
                }
                listener.starts_afresh()?;
                conversation = &Conversation::Fresh;
            }
        })
    }
}
