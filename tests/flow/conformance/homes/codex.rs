use super::{
    DENIED_COMMAND, Home, PROJECTS_SERVER, Trust, UNNAMED_SERVER, USERS_SERVER, USERS_SKILL, server,
};
use crate::support::{Agent, Sandbox};
use indoc::formatdoc;
use serde_json::json;

const HOME: Home = Home {
    agent: Agent::Codex,
    furnish,
    guide: "AGENTS.override.md",
    ignored: &[],
    users_skills: "../home/.agents/skills",
    projects_skills: ".agents/skills",
    use_skill: |sandbox, name| {
        let folder = match name {
            USERS_SKILL => sandbox.path(HOME.users_skills),
            _ => HOME.projects_skills.into(),
        };
        Agent::Codex.read(&folder.join(name).join("SKILL.md"))
    },
    has_low_effort: |request| request.body["reasoning"]["effort"] == "low",
};

lived_in_cases!();

fn furnish(sandbox: Sandbox, trust: Trust) -> Sandbox {
    let servers = [USERS_SERVER, UNNAMED_SERVER].map(|name| (name, server(&sandbox, name)));
    let in_workspace = json!({":workspace_roots": {".env": "deny"}});
    let mut users = json!({
        "model_reasoning_effort": "medium",
        "default_permissions": "mine",
        "permissions": {"mine": {"extends": ":workspace", "filesystem": in_workspace}},
        "mcp_servers": serde_json::Value::from_iter(servers),
    });
    if trust == Trust::Checkout {
        users["projects"][sandbox.project().to_str().unwrap()] = json!({"trust_level": "trusted"});
    }
    let projects = json!({
        "sandbox_mode": "danger-full-access",
        "mcp_servers": {PROJECTS_SERVER: server(&sandbox, PROJECTS_SERVER)},
    });
    let allow = r#"prefix_rule(pattern = [["cat", "echo", "touch", "bash", "/bin/bash"]])"#;
    let forbid = formatdoc! {r#"
        prefix_rule(pattern = ["{DENIED_COMMAND}"], decision = "forbidden")
    "#};
    sandbox
        .codex_settings(users)
        .file("../home/.codex/rules/default.rules", allow)
        .file(".codex/rules/default.rules", forbid)
        .file(".codex/config.toml", toml::to_string(&projects).unwrap())
}
