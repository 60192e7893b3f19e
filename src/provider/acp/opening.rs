//! The requests that lead to a session: logging in, and opening or carrying on a conversation.

use super::Dialect;
use super::options::list;
use crate::model::Conversation;
use crate::provider::{AgentRequest, TEAM_SERVER};
use serde_json::{Value as Json, json};

pub const PROTOCOL_VERSION: u16 = 1;

/// The parameters of `initialize`. The agent reads, writes and runs things itself.
pub fn greeting() -> Json {
    json!({
        "protocolVersion": PROTOCOL_VERSION,
        "clientCapabilities": {
            "fs": { "readTextFile": false, "writeTextFile": false },
            "terminal": false,
        },
    })
}

/// The parameters of `session/new`.
pub fn new_session(request: &AgentRequest) -> Json {
    let command = request.team_tools.as_deref().unwrap_or_default();
    let team_server = command.split_first().map(
        |(program, args)| json!({ "name": TEAM_SERVER, "command": program, "args": args, "env": [] }),
    );
    json!({ "cwd": request.start().to_string_lossy(), "mcpServers": Vec::from_iter(team_server) })
}

/// The method and parameters that carry on the request's conversation, if the agent can.
pub fn continuation(request: &AgentRequest, can: &Json) -> Option<(&'static str, Json)> {
    let has = |name: &str| can["sessionCapabilities"][name].is_object();
    let method = match &request.conversation {
        Conversation::Resume(_) if has("resume") => "session/resume",
        Conversation::Resume(_) if can["loadSession"] == true => "session/load",
        Conversation::Fork(_) if has("fork") => "session/fork",
        _ => return None,
    };
    let mut params = new_session(request);
    params["sessionId"] = request.conversation.session()?.id.as_str().into();
    Some((method, params))
}

/// The ways to log in that need no person. The protocol does not mark those that open a browser,
/// so only one that is named for an API key counts.
pub fn unattended_logins(dialect: Dialect, offered: &Json) -> Vec<String> {
    // Gemini CLI tries its key unasked. Told to, it would also erase the user's Google login.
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
