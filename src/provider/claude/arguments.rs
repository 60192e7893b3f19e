//! The command line that holds Claude Code to a request.

use super::checkout::CheckoutSettings;
use super::input::may_ask;
use super::settings;
use crate::disk::Temporary;
use crate::model::Conversation;
use crate::provider::{AgentRequest, TEAM_SERVER};
use serde_json::{Map, Value, json};
use std::io;

pub fn build(request: &AgentRequest, conversation: &Conversation, settings: &Value) -> Vec<String> {
    let tools = request.tools.iter().flat_map(settings::built_in);
    let tools: Vec<_> = tools.copied().collect();
    let mut arguments = vec![
        "--print".into(),
        "--input-format=stream-json".into(),
        "--output-format=stream-json".into(),
        "--verbose".into(),
        format!("--max-turns={}", request.max_turns),
        format!("--tools={}", tools.join(",")),
        format!("--settings={settings}"),
    ];
    if may_ask(request) {
        arguments.push("--permission-mode=default".into());
        arguments.push("--permission-prompt-tool=stdio".into());
    } else {
        arguments.push("--permission-mode=dontAsk".into());
    }
    if let Some(root) = request.root_if_above() {
        arguments.push(format!("--add-dir={}", root.display()));
        // Claude Code only looks where it starts, and would miss the repo's deny rules, hooks and
        // MCP servers. The checkout will not do as the root: hooks and servers would work in it.
        if root.join(".claude").exists() || root.join(".mcp.json").exists() {
            arguments.push(format!("--project-config-root={}", root.display()));
        }
    }
    arguments.extend(request.model.iter().map(|model| format!("--model={model}")));
    if let Some(effort) = request.effort {
        arguments.push(format!("--effort={}", effort.name()));
    }
    if let Conversation::Resume(session) | Conversation::Fork(session) = conversation {
        arguments.push(format!("--resume={}", session.id));
    }
    if let Conversation::Fork(_) = conversation {
        arguments.push("--fork-session".into());
    }
    arguments
}

/// Has the program stop at the request's budget, unless the provider's `command` sets its own. The
/// program only counts what this process spends, even in a resumed conversation.
pub fn add_budget(arguments: &mut Vec<String>, request: &AgentRequest) {
    const FLAG: &str = "--max-budget-usd";
    /// The program refuses a budget of nothing.
    const LEAST: f64 = 1e-9;
    let has_own = arguments.iter().any(|it| it.starts_with(FLAG));
    if let Some(budget) = request.budget.filter(|_| !has_own) {
        arguments.push(format!("{FLAG}={}", budget.max(LEAST)));
    }
}

/// Adds the MCP servers that the program would not find. They go in a private folder, which must
/// outlive the process: they may hold keys, and anyone can read a command line.
pub fn add_servers(
    arguments: &mut Vec<String>,
    request: &AgentRequest,
    checkout: &CheckoutSettings,
) -> io::Result<Option<Temporary>> {
    let mut servers = Map::new();
    if request.dir != checkout.root {
        for name in request.servers() {
            servers.extend(checkout.server_outside(name).map(|how| (name.into(), how)));
        }
    }
    if let Some([program, args @ ..]) = request.team_tools.as_deref() {
        let server = json!({ "command": program, "args": args, "alwaysLoad": true });
        servers.insert(TEAM_SERVER.into(), server);
    }
    if servers.is_empty() {
        return Ok(None);
    }
    let folder =
        Temporary::new("servers").map_err(|error| io::Error::other(format!("{error:#}")))?;
    let file = folder.path().join("servers.json");
    std::fs::write(&file, json!({ "mcpServers": servers }).to_string())?;
    arguments.push(format!("--mcp-config={}", file.display()));
    Ok(Some(folder))
}
