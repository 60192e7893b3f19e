//! Any program that speaks the Agent Client Protocol, version 1, on its standard streams.

mod connection;
mod dialect;
pub(super) mod exchange;
pub(super) mod gemini;
mod loose_json;
pub(super) mod opencode;
mod permission;
mod setup;
mod turn;
mod usage;

pub use dialect::Dialect;

use super::stream::Lines;
use super::{
    Abilities, AgentRequest, Fault, Listener, PlannedWork, Program, Provider, Reply, needs,
};
use crate::model::{Conversation, ProgramNeeds};
use crate::process::{Launcher, Stream};
use exchange::Exchange;
use futures_util::future::LocalBoxFuture;
use gemini::CommandGuard;
use std::cell::RefCell;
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
            own_sandbox: false,
        }
    }

    fn caveats(&self, work: PlannedWork) -> Vec<String> {
        let caveat = match self.dialect {
            Dialect::Plain => "is only held to the role's tools where it asks for permission",
            Dialect::Opencode if work.terms.reuse && work.terms.workspace.is_own_worktree() => {
                "cannot move a conversation, so `reuse` starts a new one in another worktree"
            }
            Dialect::Gemini => return gemini::caveats(&self.program, work),
            Dialect::Opencode => return Vec::new(),
        };
        vec![caveat.into()]
    }

    fn needs(&self) -> ProgramNeeds {
        match self.dialect {
            Dialect::Gemini => needs::gemini(&self.program),
            Dialect::Opencode => needs::opencode(&self.program),
            Dialect::Plain => ProgramNeeds::default(),
        }
    }

    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            if self.dialect != Dialect::Opencode || !opencode::changes_folder(request) {
                let (reply, died_continuing) = self.launch(request, launcher, listener).await?;
                if !died_continuing {
                    return Ok(reply);
                }
            }
            listener.starts_afresh()?;
            let fresh = AgentRequest {
                conversation: Conversation::Fresh,
                ..request.clone()
            };
            Ok(self.launch(&fresh, launcher, listener).await?.0)
        })
    }
}

impl Acp {
    /// Runs the program once. The flag says whether it died while opening an earlier conversation.
    async fn launch(
        &self,
        request: &AgentRequest,
        launcher: &Launcher,
        listener: &mut dyn Listener,
    ) -> io::Result<(Reply, bool)> {
        let mut job = self.program.job(request, Vec::new());
        let mut request = request.clone();
        let mut guard = CommandGuard::default();
        // The job names these files, so they are kept while it runs.
        let _gemini_files;
        let _opencode_files;
        let unstarted =
            |request: &AgentRequest, fault| Ok((Reply::unstarted(request, fault), false));
        match self.dialect {
            Dialect::Gemini => match gemini::restrict(&mut job, &mut request) {
                Ok((files, own_guard)) => {
                    launcher.admit(files.path());
                    _gemini_files = files;
                    guard = own_guard;
                }
                Err(error) => return unstarted(&request, Fault::lasting(format!("{error:#}"))),
            },
            Dialect::Opencode => {
                match opencode::restrict(&mut job, &request, launcher, listener).await? {
                    Ok(files) => _opencode_files = files,
                    Err(fault) => return unstarted(&request, fault),
                }
            }
            Dialect::Plain => {}
        }
        let (sender, input) = tokio::sync::mpsc::unbounded_channel();
        let exchange = Exchange::begin(&request, self.dialect, sender, listener);
        let exchange = RefCell::new(exchange.guarded_by(guard));
        let mut messages = Lines::default();
        let mut errors = Lines::default();
        let read = |stream, bytes: &[u8]| {
            let mut exchange = exchange.borrow_mut();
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
        let warn = |exit| exchange.borrow_mut().cancel(Fault::from_exit(exit));
        let exit = launcher
            .talk(job, Some(input), request.limits(), read, warn)
            .await?;
        let exchange = exchange.into_inner();
        let died_continuing = exchange.died_continuing(exit);
        Ok((exchange.reply(exit)?, died_continuing))
    }
}
