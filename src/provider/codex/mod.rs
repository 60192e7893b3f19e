//! Codex, in its `exec` mode.

pub(super) mod reader;

use super::lines::Lines;
use super::{Abilities, AgentRequest, Fault, Listener, Program, Provider, Reply, TEAM_SERVER};
use crate::model::{Conversation, Tool, Usage};
use crate::process::{Exit, Launcher, Next, Stream};
use futures_util::future::LocalBoxFuture;
use reader::Reader;
use serde::Deserialize;
use serde_json::{Value as Json, json};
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

    fn caveat(&self, tools: &[Tool], _: bool) -> Option<&'static str> {
        (!tools.contains(&Tool::Shell))
            .then_some("gives every agent a shell, in a sandbox that only a writer can write in")
    }

    fn ask<'a>(
        &'a self,
        request: &'a AgentRequest,
        launcher: &'a Launcher,
        listener: &'a mut dyn Listener,
    ) -> LocalBoxFuture<'a, io::Result<Reply>> {
        Box::pin(async move {
            let servers = match self.servers(request, launcher).await? {
                Ok(servers) => servers,
                Err(fault) => {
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
                let (mut reader, mut lines) = (
                    Reader::new(request, conversation, listener),
                    Lines::default(),
                );
                let job = self
                    .0
                    .job(request, arguments(request, conversation, &servers)?);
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
                listener.log(super::STARTS_AFRESH)?;
                conversation = &Conversation::Fresh;
            }
        })
    }
}

impl Codex {
    /// Settings that leave the agent only the MCP servers that it may use. Those run outside the sandbox.
    async fn servers(
        &self,
        request: &AgentRequest,
        launcher: &Launcher,
    ) -> io::Result<Result<Json, Fault>> {
        #[derive(Deserialize)]
        struct Server {
            name: String,
        }
        let (mut listing, mut last_words) = (Vec::new(), super::transcript::LastWords::default());
        let read = |stream, bytes: &[u8]| {
            if stream == Stream::Out {
                listing.extend(bytes)
            } else {
                last_words.hear(bytes)
            }
            Ok(if listing.len() > crate::model::MAX_ANSWER {
                Next::Stop
            } else {
                Next::More
            })
        };
        let job = self
            .0
            .job(request, ["mcp", "list", "--json"].map(String::from).into());
        let exit = launcher.run(job, &[], request.limits(), read).await?;
        let Ok(known) = serde_json::from_slice::<Vec<Server>>(&listing) else {
            return Ok(Err(Fault::from_crash(exit, &last_words)));
        };

        let mut servers: Json = known
            .iter()
            .map(|server| (&server.name, json!({ "enabled": false })))
            .collect();
        for name in request.servers() {
            let mut server = json!({ "enabled": true, "required": true, "default_tools_approval_mode": "approve" });
            match request.team_tools.as_deref() {
                Some([program, args @ ..]) if name == TEAM_SERVER => {
                    (server["command"], server["args"]) = (json!(program), json!(args))
                }
                _ if servers.get(name).is_none() => {
                    return Ok(Err(Fault::lasting(format!(
                        "Codex has no MCP server named `{name}`. `codex mcp list` shows those that it has"
                    ))));
                }
                _ => {}
            }
            servers[name] = server;
        }
        Ok(Ok(servers))
    }
}

fn arguments(
    request: &AgentRequest,
    conversation: &Conversation,
    servers: &Json,
) -> io::Result<Vec<String>> {
    let sandbox = if request.tools.contains(&Tool::Edit) {
        "workspace-write"
    } else {
        "read-only"
    };
    let settings = [
        // What the sandbox forbids then fails, where it would have been put to a person.
        ("approval_policy", json!("never")),
        (
            "sandbox_workspace_write.writable_roots",
            json!(Vec::from_iter(
                request.above().map(|root| root.to_string_lossy())
            )),
        ),
        (
            "web_search",
            json!(if request.tools.contains(&Tool::Web) {
                "live"
            } else {
                "disabled"
            }),
        ),
        // No turn limit would bound the work of subagents.
        ("agents.enabled", json!(false)),
        ("features.apps", json!(false)),
        ("features.unbounded_connection_retries", json!(false)),
        ("mcp_servers", servers.clone()),
    ];
    let mut arguments = Vec::from(["exec", "--json", "--skip-git-repo-check"].map(String::from));
    // After `resume` these two would be ignored.
    arguments.extend([
        format!("--sandbox={sandbox}"),
        format!("--cd={}", request.start().display()),
    ]);
    for (key, value) in settings {
        arguments.push(format!(
            "--config={key}={}",
            toml::Value::try_from(value).map_err(io::Error::other)?
        ));
    }
    arguments.extend(request.model.iter().map(|model| format!("--model={model}")));
    match conversation {
        Conversation::Fresh => {}
        Conversation::Resume(session) => arguments.extend(["resume".into(), session.id.clone()]),
        Conversation::Fork(session) => arguments.extend(["fork".into(), session.id.clone()]),
    }
    arguments.push("-".into());
    Ok(arguments)
}
