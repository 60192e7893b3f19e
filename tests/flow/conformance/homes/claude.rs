use super::{DENIED_COMMAND, Home, PROJECTS_SERVER, Trust, UNNAMED_SERVER, USERS_SERVER, server};
use crate::support::model::Move;
use crate::support::{Agent, Sandbox};
use serde_json::json;

const HOME: Home = Home {
    agent: Agent::Claude,
    furnish,
    guide: "CLAUDE.local.md",
    ignored: &[".claude/settings.local.json"],
    users_skills: "../home/.claude/skills",
    projects_skills: ".claude/skills",
    use_skill: |_, name| Move::call("Skill", json!({"skill": name})),
    has_low_effort: |request| request.body["output_config"]["effort"] == "low",
};

lived_in_cases!();

fn furnish(sandbox: Sandbox, trust: Trust) -> Sandbox {
    let tools = ["Read", "Write", "Edit", "Bash", "Skill", "Agent"].map(String::from);
    let servers = [USERS_SERVER, UNNAMED_SERVER].map(|name| format!("mcp__{name}"));
    let allow = [&tools[..], &servers].concat();
    let users = json!({"permissions": {"allow": allow, "defaultMode": "acceptEdits"}});
    let projects = json!({"permissions": {"allow": allow, "deny": ["Read(./.env)"]}});
    let local = json!({"permissions": {"deny": [format!("Bash({DENIED_COMMAND}:*)")]}});
    // `claude mcp add` keeps a server under the checkout's path, unless it is given a scope.
    let checkout = json!({
        "hasTrustDialogAccepted": trust == Trust::Checkout,
        "mcpServers": {USERS_SERVER: server(&sandbox, USERS_SERVER)},
    });
    let state = json!({
        "projects": {sandbox.project().to_str().unwrap(): checkout},
        "mcpServers": {UNNAMED_SERVER: server(&sandbox, UNNAMED_SERVER)},
    });
    let shared = json!({"mcpServers": {PROJECTS_SERVER: server(&sandbox, PROJECTS_SERVER)}});
    sandbox
        .file("../home/.claude/settings.json", users.to_string())
        .file("../home/.claude.json", state.to_string())
        .file(".claude/settings.json", projects.to_string())
        .file(".claude/settings.local.json", local.to_string())
        .file(".mcp.json", shared.to_string())
}
