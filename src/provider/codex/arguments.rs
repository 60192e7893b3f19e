//! The command line that holds Codex to a request.

use crate::model::{Conversation, Tool};
use crate::provider::AgentRequest;
use serde_json::{Value as Json, json};
use std::io;

pub fn build(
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
