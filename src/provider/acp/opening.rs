//! The requests that lead to a session: logging in, and opening or carrying on a conversation.

use super::Dialect;
use crate::model::Conversation;
use crate::provider::{AgentRequest, TEAM_SERVER};
use agent_client_protocol_schema::v1 as acp;
use serde_json::{Value as Json, json};

/// The parameters of `session/new`.
pub fn new_session(request: &AgentRequest) -> Json {
    let command = request.team_tools.as_deref().unwrap_or_default();
    let team_server = command.split_first().map(|(program, args)| {
        acp::McpServer::Stdio(acp::McpServerStdio::new(TEAM_SERVER, program).args(args.into()))
    });
    json!(acp::NewSessionRequest::new(request.start()).mcp_servers(Vec::from_iter(team_server)))
}

/// The method and parameters that carry on the request's conversation, if the agent can.
pub fn continuation(
    request: &AgentRequest,
    can: &acp::AgentCapabilities,
) -> Option<(&'static str, Json)> {
    let method = match &request.conversation {
        Conversation::Resume(_) if can.session_capabilities.resume.is_some() => "session/resume",
        Conversation::Resume(_) if can.load_session => "session/load",
        Conversation::Fork(_) if can.session_capabilities.fork.is_some() => "session/fork",
        _ => return None,
    };
    let mut params = new_session(request);
    params["sessionId"] = request.conversation.session()?.id.as_str().into();
    Some((method, params))
}

/// The ways to log in that need no person. The protocol does not mark those that open a browser,
/// so only one that is named for an API key counts.
pub fn unattended_logins(dialect: Dialect, offered: &[acp::AuthMethod]) -> Vec<acp::AuthMethodId> {
    // Gemini CLI tries its key unasked. Told to, it would also erase the user's Google login.
    if dialect == Dialect::Gemini {
        return Vec::new();
    }
    let takes_key = |method: &&acp::AuthMethod| {
        let name = format!("{} {}", method.id(), method.name()).to_lowercase();
        matches!(method, acp::AuthMethod::Agent(_))
            && name.replace(['-', '_', ' '], "").contains("apikey")
    };
    let logins = offered.iter().filter(takes_key);
    logins.map(|method| method.id().clone()).collect()
}
