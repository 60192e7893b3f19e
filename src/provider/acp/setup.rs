//! The requests that set up a session: they log in, open or carry on a conversation, and pick the
//! model and the effort.

use super::Dialect;
use crate::model::{Conversation, Effort};
use crate::provider::json::list;
use crate::provider::{AgentRequest, TEAM_SERVER};
use serde_json::{Value as Json, json};

pub const PROTOCOL_VERSION: u16 = 1;

/// flow offers no files and no terminal: the agent reads, writes and runs things itself.
pub fn initialize_params() -> Json {
    json!({
        "protocolVersion": PROTOCOL_VERSION,
        "clientCapabilities": {
            "fs": { "readTextFile": false, "writeTextFile": false },
            "terminal": false,
        },
    })
}

pub fn new_session(request: &AgentRequest) -> Json {
    let command = request.team_tools.as_deref().unwrap_or_default();
    let team_server = command.split_first().map(
        |(program, args)| json!({ "name": TEAM_SERVER, "command": program, "args": args, "env": [] }),
    );
    json!({ "cwd": request.start().to_string_lossy(), "mcpServers": Vec::from_iter(team_server) })
}

/// Returns the method and parameters that resume or fork the conversation, if the agent can.
pub fn continuation(request: &AgentRequest, capabilities: &Json) -> Option<(&'static str, Json)> {
    let has = |name: &str| capabilities["sessionCapabilities"][name].is_object();
    let method = match &request.conversation {
        Conversation::Resume(_) if has("resume") => "session/resume",
        Conversation::Resume(_) if capabilities["loadSession"] == true => "session/load",
        Conversation::Fork(_) if has("fork") => "session/fork",
        _ => return None,
    };
    let mut params = new_session(request);
    params["sessionId"] = request.conversation.session()?.id.as_str().into();
    Some((method, params))
}

/// Lists the ways to log in that need no person. The protocol does not mark the ways that open a
/// browser, so only a way that is named for an API key counts.
pub fn unattended_logins(dialect: Dialect, offered: &Json) -> Vec<String> {
    // Gemini CLI tries its key unasked. If it were asked, it would erase the user's Google login.
    if dialect == Dialect::Gemini {
        return Vec::new();
    }
    let key_login = |method: &Json| {
        let id = method["id"].as_str()?;
        let words = format!("{id} {}", method["name"].as_str()?).to_lowercase();
        let takes_key = words.replace(['-', '_', ' '], "").contains("apikey");
        (takes_key && method["type"] != "terminal").then(|| id.to_owned())
    };
    list(offered).filter_map(key_login).collect()
}

const SET_OPTION: &str = "session/set_config_option";

/// Returns the request that picks `mode`, unless the session is known to be in that mode.
pub fn pick_mode(opened: &Json, mode: &str) -> Option<(&'static str, Json)> {
    let is_current = option(opened, "mode").is_some_and(|option| option["currentValue"] == mode);
    (!is_current).then(|| (SET_OPTION, json!({ "configId": "mode", "value": mode })))
}

/// Returns the request that picks `model`, given the response that opened the session.
pub fn pick_model(opened: &Json, model: &str) -> Option<(&'static str, Json)> {
    let by_choice = || list(&opened["configOptions"]).find(|option| offers(option, model));
    match option(opened, "model").or_else(by_choice) {
        Some(option) => Some((
            SET_OPTION,
            json!({ "configId": option["id"], "value": model }),
        )),
        // A program from before config options lists its models, and has a method to pick one.
        None if opened["models"].is_object() => {
            Some(("session/set_model", json!({ "modelId": model })))
        }
        None => None,
    }
}

/// Returns the request that picks `effort`, given the latest response that lists the options.
pub fn pick_effort(offer: &Json, effort: Effort) -> Option<(&'static str, Json)> {
    let option = option(offer, "thought_level")?;
    let nearest_first: &[&str] = match effort {
        Effort::Low => &["low", "minimal"],
        Effort::Medium => &["medium"],
        Effort::High => &["high"],
        Effort::Max => &["max", "xhigh", "high"],
    };
    let level = nearest_first.iter().find(|level| offers(option, level))?;
    Some((
        SET_OPTION,
        json!({ "configId": option["id"], "value": level }),
    ))
}

/// Finds the option of a category. An agent need not give one, so an option's id or name counts too.
fn option<'a>(offer: &'a Json, category: &str) -> Option<&'a Json> {
    let names: &[&str] = match category {
        "thought_level" => &["thoughtlevel", "effort", "reasoningeffort", "thinkinglevel"],
        "model" => &["model", "models", "modelid"],
        _ => &[category],
    };
    let is_name = |text: &str| names.contains(&&*text.to_lowercase().replace(['-', '_', ' '], ""));
    let is_named = |option: &&Json| {
        let mut texts = ["id", "name"].iter().filter_map(|key| option[key].as_str());
        texts.any(is_name)
    };
    let options = || list(&offer["configOptions"]);
    options()
        .find(|option| option["category"] == category)
        .or_else(|| options().find(is_named))
}

/// Whether `value` is among an option's choices. An entry is a choice, or a group of them.
fn offers(option: &Json, value: &str) -> bool {
    let entries = list(&option["options"]);
    let mut choices = entries.flat_map(|entry| list(&entry["options"]).chain([entry]));
    choices.any(|choice| choice["value"] == value)
}
