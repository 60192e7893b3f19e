//! Claude Code, in its print mode.

mod arguments;
mod checkout;
mod cloud;
mod event;
#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
mod input;
mod output;
pub(super) mod reader;
mod rule;
mod settings;

use super::stream::Lines;
use super::{Abilities, AgentRequest, Listener, PlannedWork, Program, Provider, Reply, needs};
use crate::model::{Conversation, Problem, ProgramNeeds, Sandbox, Tool};
use crate::process::{Exit, Launcher, Stream};
use checkout::{CheckoutSettings, guides_above};
use futures_util::future::LocalBoxFuture;
use input::{Input, may_ask};
use output::Output;
use reader::Reader;
use std::io;
use std::path::Path;

pub struct Claude(pub(super) Program);

impl Provider for Claude {
    fn abilities(&self) -> Abilities {
        Abilities {
            tools: true,
            turns: true,
            cost: true,
            team_tools: true,
            own_sandbox: false,
        }
    }

    fn caveats(&self, work: PlannedWork) -> Vec<String> {
        let checkout = CheckoutSettings::read(work.checkout, &self.0.env);
        let is_isolated = work.terms.workspace.is_own_worktree();
        let mut caveats = Vec::new();
        for file in checkout.files().filter(|file| file.is_broken) {
            let path = file.path.display();
            caveats.push(format!(
                "ignores {path} and any denial in it, since it is not valid JSON"
            ));
        }
        if work.agent.tools.contains(&Tool::Edit) {
            // No rule can deny a folder and allow the workspace inside it.
            for folder in checkout.further_folders() {
                if folder != checkout.root && checkout.root.starts_with(&folder) {
                    caveats.push(format!(
                        "may let a writer edit in {}, which is among your `additionalDirectories`",
                        folder.display()
                    ));
                }
            }
        }
        if is_isolated && checkout.may_import_from_outside() {
            caveats.push("does not follow a guide's @import out of a worktree".into());
        }
        caveats
    }

    fn needs(&self) -> ProgramNeeds {
        let mut needs = needs::claude(&self.0);
        let settings = needs::claude_folder(&self.0).join("settings.json");
        cloud::add_needs(&mut needs, &self.0, settings);
        needs
    }

    fn check_access(&self, sandbox: &Sandbox, checkout: &Path) -> Result<(), Problem> {
        cloud::check_access(&self.0, &self.needs(), sandbox, checkout)
    }

    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            let conversation = &request.conversation;
            let (output, exit) = self
                .converse(request, conversation, launcher, listener)
                .await?;
            let starts_afresh = conversation.session().is_some() && output.is_dead_end(exit);
            let mut reply = output.reply(exit, request);
            reply.session = reply.session.or(conversation.resumed());
            if !starts_afresh {
                return Ok(reply);
            }

            listener.starts_afresh()?;
            let (output, exit) = self
                .converse(request, &Conversation::Fresh, launcher, listener)
                .await?;
            let has_begun = output.turns > 0;
            let fresh = output.reply(exit, request);
            Ok(Reply {
                usage: reply.usage.plus(fresh.usage),
                // If the new conversation fails at once too, the old one was not to blame, and is
                // kept.
                session: if has_begun || fresh.answer.is_ok() {
                    fresh.session
                } else {
                    reply.session
                },
                answer: fresh.answer,
            })
        })
    }
}

impl Claude {
    /// Runs the program, and runs it again without any MCP servers that it must not have.
    async fn converse(
        &self,
        request: &AgentRequest,
        conversation: &Conversation,
        launcher: &Launcher,
        listener: &mut dyn Listener,
    ) -> io::Result<(Output, Exit)> {
        let (output, exit) = self
            .launch(request, conversation, &[], launcher, listener)
            .await?;
        if output.foreign_servers.is_empty() {
            return Ok((output, exit));
        }
        let barred = &output.foreign_servers;
        self.launch(request, conversation, barred, launcher, listener)
            .await
    }

    async fn launch(
        &self,
        request: &AgentRequest,
        conversation: &Conversation,
        barred: &[String],
        launcher: &Launcher,
        listener: &mut dyn Listener,
    ) -> io::Result<(Output, Exit)> {
        let mut job = self.0.job(request, Vec::new());
        let checkout = CheckoutSettings::read(&request.checkout, &job.env);
        let others = request.readable.iter();
        let others: Vec<_> = others
            .map(|root| CheckoutSettings::read(root, &job.env))
            .collect();
        let settings = settings::build(request, &checkout, &others, barred);
        job.args
            .extend(arguments::build(request, conversation, &settings));
        arguments::add_budget(&mut job.args, request);
        let servers = arguments::add_servers(&mut job.args, request, &checkout)?;
        servers
            .iter()
            .for_each(|folder| launcher.admit(folder.path()));

        // Only a new conversation gets the guides, since they would pile up in a resumed one.
        let mut texts = match conversation {
            Conversation::Fresh => guides_above(&request.checkout, &request.dir),
            _ => Vec::new(),
        };
        texts.push(request.brief.clone());
        let (mut input, messages) = Input::open(&texts);
        if !may_ask(request) {
            input.close();
        }

        let mut reader = Reader::new(request, conversation, barred, listener);
        reader.input = input;
        let mut lines = Lines::default();
        let read = |stream, bytes: &[u8]| {
            match stream {
                Stream::Out => lines
                    .push(bytes)
                    .iter()
                    .try_for_each(|line| reader.line(line))?,
                Stream::Err => reader.errors(bytes)?,
            }
            Ok(reader.output.next())
        };
        let exit = launcher
            .talk(job, Some(messages), request.limits(), read, |_| false)
            .await?;
        Ok((reader.output, exit))
    }
}
