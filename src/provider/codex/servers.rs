//! Leaves the agent only the MCP servers that it may use, since those run outside Codex's sandbox.

use super::arguments::flags;
use crate::model::MAX_ANSWER;
use crate::process::{Launcher, Next, Stream};
use crate::provider::{AgentRequest, Fault, OutputTail, Program, TEAM_SERVER};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::io;

#[derive(Deserialize)]
struct ListedServer {
    name: String,
}

/// Builds Codex's setting `mcp_servers`. With `trust`, Codex lists the project's servers too.
pub async fn find(
    program: &Program,
    request: &AgentRequest,
    trust: &[(&str, Json)],
    launcher: &Launcher,
) -> io::Result<Result<Json, Fault>> {
    let mut listing = Vec::new();
    let mut tail = OutputTail::default();
    let read = |stream, bytes: &[u8]| {
        match stream {
            Stream::Out => listing.extend(bytes),
            Stream::Err => tail.push(bytes),
        }
        let is_overlong = listing.len() > MAX_ANSWER;
        Ok(if is_overlong { Next::Stop } else { Next::More })
    };
    let mut arguments = Vec::from(["mcp", "list", "--json"].map(String::from));
    arguments.extend(flags(trust)?);
    let job = program.job(request, arguments);
    let exit = launcher.run(job, &[], request.limits(), read).await?;
    Ok(
        match serde_json::from_slice::<Vec<ListedServer>>(&listing) {
            Ok(known) => settings(&known, request),
            Err(_) => Err(Fault::from_crash(exit, &tail)),
        },
    )
}

fn settings(known: &[ListedServer], request: &AgentRequest) -> Result<Json, Fault> {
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
                return Err(Fault::lasting(format!(
                    "Codex has no MCP server named `{name}`. \
                     `codex mcp list` shows those that it has"
                )));
            }
            _ => {}
        }
        servers[name] = server;
    }
    Ok(servers)
}
