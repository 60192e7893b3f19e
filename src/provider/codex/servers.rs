//! Leaves the agent only the MCP servers that it may use, since those run outside Codex's sandbox.

use crate::model::MAX_ANSWER;
use crate::process::{Launcher, Next, Stream};
use crate::provider::{AgentRequest, Fault, LastWords, Program, TEAM_SERVER};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::io;

#[derive(Deserialize)]
struct Server {
    name: String,
}

pub enum Servers {
    /// The value of Codex's setting `mcp_servers`.
    Settings(Json),
    Unusable(Fault),
}

pub async fn find(
    program: &Program,
    request: &AgentRequest,
    launcher: &Launcher,
) -> io::Result<Servers> {
    let mut listing = Vec::new();
    let mut last_words = LastWords::default();
    let read = |stream, bytes: &[u8]| {
        match stream {
            Stream::Out => listing.extend(bytes),
            Stream::Err => last_words.hear(bytes),
        }
        let is_overlong = listing.len() > MAX_ANSWER;
        Ok(if is_overlong { Next::Stop } else { Next::More })
    };
    let job = program.job(request, ["mcp", "list", "--json"].map(String::from).into());
    let exit = launcher.run(job, &[], request.limits(), read).await?;
    Ok(match serde_json::from_slice::<Vec<Server>>(&listing) {
        Ok(known) => settings(&known, request),
        Err(_) => Servers::Unusable(Fault::from_crash(exit, &last_words)),
    })
}

fn settings(known: &[Server], request: &AgentRequest) -> Servers {
    let disabled = known
        .iter()
        .map(|server| (&server.name, json!({ "enabled": false })));
    let mut servers: Json = disabled.collect();
    for name in request.servers() {
        let mut server = json!({
            "enabled": true,
            "required": true,
            "default_tools_approval_mode": "approve",
        });
        match request.team_tools.as_deref() {
            Some([program, args @ ..]) if name == TEAM_SERVER => {
                server["command"] = json!(program);
                server["args"] = json!(args);
            }
            _ if servers.get(name).is_none() => {
                return Servers::Unusable(Fault::lasting(format!(
                    "Codex has no MCP server named `{name}`. \
                     `codex mcp list` shows those that it has"
                )));
            }
            _ => {}
        }
        servers[name] = server;
    }
    Servers::Settings(servers)
}
