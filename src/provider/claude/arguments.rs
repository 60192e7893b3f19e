//! The command line that holds Claude Code to a request.
//!
//! The user's own settings still load, since they may hold the login, hooks and deny rules. Their
//! allow rules are added to these, so every limit here is a tool left out or a refusal, never only
//! a missing permission.

use crate::model::{Conversation, Tool};
use crate::provider::{AgentRequest, TEAM_SERVER};
use serde_json::{Value, json};
use std::path::Path;

/// `barred` are MCP servers that must not be used.
pub fn build(
    request: &AgentRequest,
    conversation: &Conversation,
    barred: &[String],
) -> Vec<String> {
    let tools: Vec<_> = request.tools.iter().flat_map(built_in).copied().collect();
    let mut arguments =
        Vec::from(["--print", "--output-format=stream-json", "--verbose"].map(String::from));
    arguments.extend([
        "--permission-mode=dontAsk".into(),
        format!("--max-turns={}", request.max_turns),
        format!("--tools={}", tools.join(",")),
        format!("--settings={}", settings(request, barred)),
    ]);
    if let Some(root) = request.above() {
        arguments.push(format!("--add-dir={}", root.display()));
        // It only looks where it starts, and would miss the repo's deny rules, hooks and MCP
        // servers.
        if root.join(".claude").exists() || root.join(".mcp.json").exists() {
            arguments.push(format!("--project-config-root={}", root.display()));
        }
    }
    arguments.extend(request.model.iter().map(|model| format!("--model={model}")));
    if let Some(effort) = request.effort {
        arguments.push(format!("--effort={}", effort.name()));
    }
    if let Some([program, args @ ..]) = request.team_tools.as_deref() {
        let server = json!({ "command": program, "args": args, "alwaysLoad": true });
        arguments.push(format!(
            "--mcp-config={}",
            json!({ "mcpServers": { TEAM_SERVER: server } })
        ));
    }
    if let Conversation::Resume(session) | Conversation::Fork(session) = conversation {
        arguments.push(format!("--resume={}", session.id));
    }
    if let Conversation::Fork(_) = conversation {
        arguments.push("--fork-session".into());
    }
    arguments
}

/// None gives subagents or schedules, whose work no turn limit would bound.
fn built_in(tool: &Tool) -> &'static [&'static str] {
    match tool {
        Tool::Read => &["Read", "Glob", "Grep"],
        Tool::Edit => &["Edit", "Write", "NotebookEdit"],
        Tool::Shell => &["Bash"],
        Tool::Web => &["WebFetch", "WebSearch"],
        Tool::Skills => &["Skill"],
        Tool::Mcp(_) => &[],
    }
}

fn settings(request: &AgentRequest, barred: &[String]) -> Value {
    let mut allow = Vec::new();
    let mut deny: Vec<_> = barred.iter().map(|server| server_rule(server)).collect();
    for tool in &request.tools {
        match tool {
            // Not `--add-dir`, which would make them working folders, where writes are not blocked.
            Tool::Read => allow.extend(
                request
                    .readable
                    .iter()
                    .flat_map(|folder| folder_rules("Read", folder)),
            ),
            // Not `./**`, which follows the agent's `cd`.
            Tool::Edit => allow.extend(folder_rules("Edit", &request.dir)),
            Tool::Shell | Tool::Web | Tool::Skills => {
                allow.extend(built_in(tool).iter().map(ToString::to_string))
            }
            Tool::Mcp(server) => allow.push(server_rule(server)),
        }
    }
    allow.extend(request.team_tools.iter().map(|_| server_rule(TEAM_SERVER)));
    // The user's settings may make these working folders all the same.
    for folder in &request.readable {
        if !request.dir.starts_with(folder) && !folder.starts_with(&request.dir) {
            deny.extend(folder_rules("Edit", folder));
        }
    }
    if request.servers().next().is_none() {
        deny.push("mcp__*".into());
    }
    let servers = request
        .servers()
        .map(|server| json!({ "serverName": server }));
    json!({
        "permissions": {
            "allow": allow,
            "deny": deny,
            "blockWritesOutsideWorkingDirectories": true,
        },
        "allowedMcpServers": servers.collect::<Vec<_>>(),
        // Its notes lie outside the workspace, and would carry one agent's opinions to its
        // reviewer.
        "autoMemoryEnabled": false,
        "env": {
            // Its usual ten take three minutes, even for a bad login. One gets over a blip; flow
            // does the rest.
            "CLAUDE_CODE_MAX_RETRIES": "1",
            // A background command that ends would wake the agent after it has answered.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        },
    })
}

fn server_rule(server: &str) -> String {
    format!(
        "mcp__{}",
        server.replace(
            |letter: char| !letter.is_ascii_alphanumeric() && letter != '-',
            "_"
        )
    )
}

/// A path must be allowed both as it is spelled and as its links resolve.
fn folder_rules(tool: &str, folder: &Path) -> Vec<String> {
    let resolved = folder
        .canonicalize()
        .ok()
        .filter(|resolved| resolved != folder);
    let spellings = [Some(folder), resolved.as_deref()].into_iter().flatten();
    spellings
        .map(|folder| format!("{tool}(/{}/**)", pattern(folder)))
        .collect()
}

fn pattern(folder: &Path) -> String {
    let mut pattern = String::new();
    for letter in folder.to_string_lossy().trim_end_matches('/').chars() {
        match letter {
            '*' | '[' | ']' | '(' | ')' => pattern.extend(['\\', letter]),
            // Claude Code takes no escape for these two, and the wildcard matches them.
            '\\' | '?' => pattern.push('?'),
            _ => pattern.push(letter),
        }
    }
    pattern
}
