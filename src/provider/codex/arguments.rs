//! The command line that holds Codex to a request.

use crate::model::{CHAT_SKILL, Conversation, Tool};
use crate::provider::AgentRequest;
use serde_json::{Value as Json, json};
use std::fmt::Display;
use std::io;

/// `settings` are the overrides that flow has derived from the user's own settings.
pub fn build(
    request: &AgentRequest,
    conversation: &Conversation,
    settings: &[(String, Json)],
) -> io::Result<Vec<String>> {
    let mut arguments = Vec::from(["exec", "--json", "--skip-git-repo-check"].map(String::from));
    // These flags come first, since Codex would ignore them after `resume`.
    arguments.push(format!("--cd={}", request.start().display()));
    let above = request.root_if_above();
    arguments.extend(above.map(|root| format!("--add-dir={}", root.display())));
    arguments.extend(flags(&for_role(request))?);
    arguments.extend(flags(settings)?);
    arguments.extend(request.model.iter().map(|model| format!("--model={model}")));
    match conversation {
        Conversation::Fresh => {}
        Conversation::Resume(session) => arguments.extend(["resume".into(), session.id.clone()]),
        Conversation::Fork(session) => arguments.extend(["fork".into(), session.id.clone()]),
    }
    arguments.push("-".into());
    Ok(arguments)
}

pub fn flags<Key: Display>(settings: &[(Key, Json)]) -> io::Result<Vec<String>> {
    let flag = |(key, value): &(Key, Json)| {
        let value = toml::Value::try_from(value).map_err(io::Error::other)?;
        Ok(format!("--config={key}={value}"))
    };
    settings.iter().map(flag).collect()
}

fn for_role(request: &AgentRequest) -> Vec<(&'static str, Json)> {
    let web_search = if request.tools.contains(&Tool::Web) {
        "live"
    } else {
        "disabled"
    };
    let mut settings = vec![
        // What the sandbox forbids then fails, where it would have been put to a person.
        ("approval_policy", json!("never")),
        ("web_search", json!(web_search)),
        // No turn limit would bound the work of subagents.
        ("agents.enabled", json!(false)),
        ("features.apps", json!(false)),
        ("features.unbounded_connection_retries", json!(false)),
        // Codex ends a command that asks for a host that is not allowed, as `npm test` would.
        (
            "shell_environment_policy.set.npm_config_update_notifier",
            json!("false"),
        ),
    ];
    if request.tools.contains(&Tool::Skills) {
        // Codex adds this entry to the user's own.
        let withheld = json!([{ "name": CHAT_SKILL, "enabled": false }]);
        settings.push(("skills.config", withheld));
    } else {
        settings.push(("skills.include_instructions", json!(false)));
    }
    if let Some(effort) = request.effort {
        settings.push(("model_reasoning_effort", json!(effort.name())));
    }
    settings
}
