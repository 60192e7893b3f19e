//! Any program that speaks the Agent Client Protocol, version 1, on its standard streams.

mod dialect;
pub(super) mod exchange;
mod gemini;
mod opencode;
mod permission;
mod turn;

pub use dialect::Dialect;

use super::lines::Lines;
use super::{Abilities, AgentRequest, Assignment, Listener, Program, Provider, Reply};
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

    fn caveats(&self, assignment: Assignment) -> Vec<String> {
        let caveat = match self.dialect {
            Dialect::Plain => "is only held to the role's tools where it asks for permission",
            Dialect::Gemini if assignment.terms.dir.is_some() => {
                "does not read the root's .gemini/settings.json in a step with `dir`"
            }
            Dialect::Gemini | Dialect::Opencode => return Vec::new(),
        };
        vec![caveat.into()]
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
