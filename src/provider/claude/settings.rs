//! The settings that hold Claude Code to a request.
//!
//! The user's own settings still load, since they may hold the login, hooks and deny rules. Their
//! allow rules are added to these, so every limit here is a tool left out or a refusal, never only
//! a missing permission.

use super::checkout::CheckoutSettings;
use super::rule::{self, Relative};
use crate::model::{CHAT_SKILL, Tool};
use crate::provider::{AgentRequest, TEAM_SERVER};
use indexmap::IndexSet;
use serde_json::{Value, json};
use std::path::Path;

/// No role gets subagents or schedules, whose work no turn limit would bound.
pub fn built_in(tool: &Tool) -> &'static [&'static str] {
    match tool {
        Tool::Read => &["Read", "Glob", "Grep"],
        Tool::Edit => &["Edit", "Write", "NotebookEdit"],
        Tool::Shell => &["Bash"],
        Tool::Web => &["WebFetch", "WebSearch"],
        Tool::Skills => &["Skill"],
        Tool::Mcp(_) => &[],
    }
}

/// `others` are the further folders that the agent may read. It may not use the `barred` servers.
pub fn build(
    request: &AgentRequest,
    checkout: &CheckoutSettings,
    others: &[CheckoutSettings],
    barred: &[String],
) -> Value {
    let mut deny = limits(request, checkout, barred);
    deny.extend(users_denials(request, checkout, others));
    let by_name = |server: &str| json!({ "serverName": server });
    let mut settings = json!({
        "permissions": {
            "allow": grants(request, checkout),
            "deny": deny,
            "blockWritesOutsideWorkingDirectories": true,
        },
        "allowedMcpServers": Value::from_iter(request.servers().map(by_name)),
        "deniedMcpServers": Value::from_iter(checkout.disabled_servers().map(by_name)),
        "disabledMcpjsonServers": Value::from_iter(checkout.refused_servers()),
        // Its notes lie outside the workspace, and would carry an agent's opinions to its reviewer.
        "autoMemoryEnabled": false,
        // The bundled skills need tools that no role has, such as subagents.
        "disableBundledSkills": true,
        "skillOverrides": { CHAT_SKILL: "off" },
        "env": {
            // The usual ten retries take three minutes, even for a bad login. One retry gets over a
            // blip, and flow does the rest.
            "CLAUDE_CODE_MAX_RETRIES": "1",
            // A background command that ends would wake the agent after it has answered.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
        },
    });
    if !request.tools.contains(&Tool::Shell) {
        // A skill with a command in its text then loads without it, where it would fail.
        settings["disableSkillShellExecution"] = true.into();
    }
    settings
}

fn grants(request: &AgentRequest, checkout: &CheckoutSettings) -> Vec<String> {
    let mut allow = Vec::new();
    for tool in &request.tools {
        match tool {
            Tool::Read => allow.extend(reading(request, checkout)),
            // The path is absolute, since `./**` would follow the agent's `cd`.
            Tool::Edit => allow.extend(rule::for_folder("Edit", &request.dir)),
            Tool::Shell | Tool::Web | Tool::Skills => {
                allow.extend(built_in(tool).iter().map(ToString::to_string))
            }
            Tool::Mcp(server) => allow.push(rule::for_server(server)),
        }
    }
    if request.team_tools.is_some() {
        allow.push(rule::for_server(TEAM_SERVER));
    }
    allow
}

/// The program never trusts a worktree, so it is told what a trusted checkout lets it read. The
/// checkout's other grants would add nothing to the role's.
fn reading(request: &AgentRequest, checkout: &CheckoutSettings) -> Vec<String> {
    let further = checkout.further_folders();
    // `--add-dir` would make these working folders, in which writes are not blocked.
    let folders = request.readable.iter().chain(&further);
    let mut allow: Vec<_> = folders
        .flat_map(|folder| rule::for_folder("Read", folder))
        .collect();
    let granted = checkout
        .trusted_files()
        .flat_map(|file| file.permissions("allow"))
        .filter(|rule| *rule == "Read" || rule.starts_with("Read("));
    allow.extend(granted.map(String::from));
    allow
}

fn limits(
    request: &AgentRequest,
    checkout: &CheckoutSettings,
    barred: &[String],
) -> IndexSet<String> {
    let mut deny: IndexSet<_> = barred.iter().map(|name| rule::for_server(name)).collect();
    // The user's settings may make these working folders.
    for folder in request.readable.iter().chain(&checkout.further_folders()) {
        if !overlap(folder, &request.dir) {
            deny.extend(rule::for_folder("Edit", folder));
        }
    }
    if request.servers().next().is_none() {
        deny.insert("mcp__*".into());
    }
    deny
}

fn overlap(folder: &Path, other: &Path) -> bool {
    let folder = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let other = other.canonicalize().unwrap_or_else(|_| other.into());
    folder.starts_with(&other) || other.starts_with(&folder)
}

/// The program reads a rule such as `Read(./.env)` from where it starts. So each folder that flow
/// opens to it gets the denials that would hold if it started there.
fn users_denials(
    request: &AgentRequest,
    checkout: &CheckoutSettings,
    others: &[CheckoutSettings],
) -> Vec<String> {
    let mut deny = Vec::new();
    for rule in checkout.projects_files().flat_map(|file| file.denials()) {
        match Relative::parse(rule).filter(Relative::is_rooted) {
            Some(rooted) => deny.extend(rooted.at(&request.dir)),
            None if request.dir != checkout.root => deny.push(rule.into()),
            None => {}
        }
    }
    if request.dir != checkout.root {
        for rule in checkout.files().flat_map(|file| file.denials()) {
            deny.extend(rule::moved(
                rule,
                &checkout.home,
                &checkout.root,
                &request.dir,
            ));
        }
    }
    for other in others {
        let projects = other.projects_files().flat_map(|file| file.denials());
        let users = other.users.denials().filter_map(Relative::parse);
        // A rooted rule in the user's settings is about the folder of those settings.
        let users = users.filter(|rule| !rule.is_rooted());
        for rule in projects.filter_map(Relative::parse).chain(users) {
            deny.extend(rule.denial_in(&other.root));
        }
    }
    deny
}
