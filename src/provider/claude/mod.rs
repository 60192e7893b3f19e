//! Claude Code, in its print mode.

mod arguments;
mod event;

mod heard;
pub(super) mod reader;

use super::lines::Lines;
use super::{Abilities, AgentRequest, Listener, Program, Provider, Reply};
use crate::model::Conversation;
use crate::process::{Exit, Launcher, Stream};
use futures_util::future::LocalBoxFuture;
use heard::Heard;
use reader::Reader;
use std::io;

pub struct Claude(pub(super) Program);

impl Provider for Claude {
    fn abilities(&self) -> Abilities {
        Abilities {
            tools: true,
            turns: true,
            cost: true,
            team_tools: true,
        }
    }

    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            let mut conversation = &request.conversation;
            let mut barred = Vec::new();
            loop {
                let (heard, exit) = self
                    .launch(request, conversation, &barred, launcher, listener)
                    .await?;
                let never_began =
                    heard.session.is_none() && matches!(exit, Exit::Code(_) | Exit::Stopped);
                if never_began && !matches!(conversation, Conversation::Fresh) {
                    listener.starts_afresh()?;
                    conversation = &Conversation::Fresh;
                } else if barred.is_empty() && !heard.foreign_servers.is_empty() {
                    barred = heard.foreign_servers;
                } else {
                    let mut reply = heard.reply(exit, request);
                    reply.session = reply.session.or(request.conversation.resumed());
                    return Ok(reply);
                }
            }
        })
    }
}

impl Claude {
    async fn launch(
        &self,
        request: &AgentRequest,
        conversation: &Conversation,
        barred: &[String],
        launcher: &Launcher,
        listener: &mut dyn Listener,
    ) -> io::Result<(Heard, Exit)> {
        let job = self
            .0
            .job(request, arguments::build(request, conversation, barred));

        let mut reader = Reader::new(request, conversation, barred, listener);
        let mut lines = Lines::default();
        let exit = launcher
            .run(
                job,
                request.brief.as_bytes(),
                request.limits(),
                |stream, bytes| {
                    match stream {
                        Stream::Out => lines
                            .push(bytes)
                            .iter()
                            .try_for_each(|line| reader.line(line))?,
                        Stream::Err => reader.errors(bytes)?,
                    }
                    Ok(reader.heard.next())
                },
            )
            .await?;
        Ok((reader.heard, exit))
    }
}
