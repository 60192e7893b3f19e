//! Any program that speaks the Agent Client Protocol, version 1, on its standard streams.

mod dialect;
pub(super) mod exchange;
mod permission;
mod turn;

pub use dialect::Dialect;

use super::lines::Lines;
use super::{Abilities, AgentRequest, Listener, Program, Provider, Reply};
use crate::model::Tool;
use crate::process::{Launcher, Stream};
use exchange::Exchange;
use futures_util::future::LocalBoxFuture;
use std::io;

pub struct Acp {
    pub(super) program: Program,
    pub(super) dialect: Dialect,
}

impl Provider for Acp {
    fn abilities(&self) -> Abilities {
        Abilities {
            tools: true,
            turns: true,
            cost: false,
            team_tools: true,
        }
    }

    fn caveat(&self, _: &[Tool], has_dir: bool) -> Option<&'static str> {
        match self.dialect {
            Dialect::Plain => Some("is only held to the role's tools where it asks for permission"),
            Dialect::Gemini if has_dir => {
                Some("does not read the root's .gemini/settings.json in a step with `dir`")
            }
            Dialect::Gemini | Dialect::Opencode => None,
        }
    }

    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            let mut job = self.program.job(request, Vec::new());
            let _settings = self.dialect.restrict(&mut job, request)?;
            let (sender, input) = tokio::sync::mpsc::unbounded_channel();
            let mut exchange = Exchange::begin(request, self.dialect, sender, listener);
            let mut messages = Lines::default();
            let mut errors = Lines::default();
            let read = |stream, bytes: &[u8]| {
                match stream {
                    Stream::Out => messages
                        .push(bytes)
                        .iter()
                        .try_for_each(|line| exchange.hear(line))?,
                    Stream::Err => errors
                        .push(bytes)
                        .iter()
                        .for_each(|line| exchange.hear_error(line)),
                }
                Ok(exchange.next())
            };
            let exit = launcher
                .talk(job, Some(input), request.limits(), read)
                .await?;
            exchange.reply(exit)
        })
    }
}
