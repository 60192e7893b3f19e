//! flow's side of one connection: it opens a session, picks the model and gives the brief.

use super::turn::{self, Turn};
use super::{Dialect, permission};
use crate::model::{Conversation, Session, Usage};
use crate::process::{Exit, Next};
use crate::provider::{AgentRequest, Fault, LastWords, Listener, Reply, TEAM_SERVER};
use agent_client_protocol_schema::ProtocolVersion;
use agent_client_protocol_schema::v1 as acp;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, from_value, json};
use std::io;
use tokio::sync::mpsc::UnboundedSender;

/// One failed request may be a blip. After that, flow's own retries take over.
const MAX_FAILED_REQUESTS: u32 = 2;
const CARRY_ON: &str =
    "That is outside your tools or your files, so it was refused. Carry on without it.";

#[derive(Deserialize)]
struct Message {
    id: Option<Json>,
    method: Option<String>,
    #[serde(default)]
    params: Json,
    #[serde(default)]
    result: Json,
    error: Option<acp::Error>,
}

/// The request whose response is awaited.
#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    Initialize,
    Continue,
    Open,
    PickModel,
    Prompt,
}

pub struct Exchange<'a> {
    request: &'a AgentRequest,
    dialect: Dialect,
    /// Dropped at the end, which closes the program's input.
    sender: Option<UnboundedSender<Vec<u8>>>,
    listener: &'a mut dyn Listener,
    awaited: Awaited,
    sent: u64,
    session: Option<Session>,
    turn: Turn,
    has_refused: bool,
    failed_requests: u32,
    usage: Usage,
    ending: Option<Result<(), Fault>>,
    last_words: LastWords,
}

impl<'a> Exchange<'a> {
    pub fn begin(
        request: &'a AgentRequest,
        dialect: Dialect,
        sender: UnboundedSender<Vec<u8>>,
        listener: &'a mut dyn Listener,
    ) -> Self {
        let session = request.conversation.resumed();
        let sender = Some(sender);
        let awaited = Awaited::Initialize;
        let mut exchange = Self {
            request,
            dialect,
            sender,
            listener,
            awaited,
            sent: Default::default(),
            session,
            turn: Default::default(),
            has_refused: Default::default(),
            failed_requests: Default::default(),
            usage: Default::default(),
            ending: Default::default(),
            last_words: Default::default(),
        };
        exchange.ask(
            awaited,
            "initialize",
            acp::InitializeRequest::new(ProtocolVersion::V1),
        );
        exchange
    }

    pub fn next(&self) -> Next {
        match self.ending {
            None => Next::More,
            Some(Ok(())) => Next::Finished,
            Some(Err(_)) => Next::Stop,
        }
    }

    fn send(&self, mut message: Json) {
        message["jsonrpc"] = "2.0".into();
        // If the agent has gone, its exit says so.
        _ = self
            .sender
            .as_ref()
            .map(|sender| sender.send(format!("{message}\n").into()));
    }

    fn ask(&mut self, awaited: Awaited, method: &str, params: impl Serialize) {
        self.awaited = awaited;
        self.sent += 1;
        self.send(json!({ "id": self.sent, "method": method, "params": params }));
    }

    fn end(&mut self, ending: Result<(), Fault>) {
        self.ending.get_or_insert(ending);
        self.sender = None;
    }

    fn fault(&self, said: &str) -> Fault {
        let (program, login) = self.dialect.words();
        Fault::from_words(program, said, login)
    }

    pub fn hear(&mut self, line: &[u8]) -> io::Result<()> {
        let Ok(Message {
            id,
            method,
            params,
            result,
            error,
        }) = serde_json::from_slice(line)
        else {
            return self.listener.log(line);
        };
        match (method.as_deref(), id) {
            _ if self.ending.is_some() => {}
            // Before the prompt, updates only replay an earlier conversation.
            (Some("session/update"), _) if self.awaited == Awaited::Prompt => {
                self.update(params)?
            }
            (Some("session/request_permission"), Some(id)) => self.decide(id, params)?,
            (Some(_), Some(id)) => {
                self.send(json!({ "id": id, "error": acp::Error::method_not_found() }))
            }
            (None, Some(id)) if id == self.sent => self.advance(error.map_or(Ok(result), Err))?,
            _ => {}
        }
        if self.turn.calls() > self.request.max_turns {
            self.end(Err(Fault::out_of_turns(self.request.max_turns)));
        }
        Ok(())
    }

    pub fn hear_error(&mut self, line: &[u8]) {
        self.last_words.hear(line);
        self.count_failure(&String::from_utf8_lossy(line));
    }

    fn count_failure(&mut self, line: &str) {
        if let Some(cause) = self.dialect.failed_request(line) {
            self.failed_requests += 1;
            if self.failed_requests >= MAX_FAILED_REQUESTS {
                self.end(Err(self.fault(cause)));
            }
        }
    }

    fn update(&mut self, params: Json) -> io::Result<()> {
        match from_value(params).map(|notice: acp::SessionNotification| notice.update) {
            Ok(acp::SessionUpdate::AgentThoughtChunk(chunk)) => {
                self.count_failure(turn::text(&chunk.content))
            }
            // What came before it was still the replay.
            Ok(acp::SessionUpdate::UserMessageChunk(_)) => self.turn = Turn::default(),
            Ok(update) => {
                self.failed_requests *=
                    u32::from(!matches!(update, acp::SessionUpdate::ToolCall(_)));
                self.turn.hear(update, &self.request.dir, self.listener)?;
            }
            Err(_) => {}
        }
        Ok(())
    }

    fn decide(&mut self, id: Json, params: Json) -> io::Result<()> {
        let mut outcome = acp::RequestPermissionOutcome::Cancelled;
        if let Ok(acp::RequestPermissionRequest {
            tool_call, options, ..
        }) = from_value(params)
        {
            let call = self
                .turn
                .update(tool_call, &self.request.dir, self.listener)?;
            self.has_refused = !permission::allows(self.request, &call)
                || self.turn.calls() > self.request.max_turns;
            // Never "always": that could outlive the step.
            let kind = if self.has_refused {
                acp::PermissionOptionKind::RejectOnce
            } else {
                acp::PermissionOptionKind::AllowOnce
            };
            if let Some(option) = options.into_iter().find(|option| option.kind == kind) {
                outcome = acp::RequestPermissionOutcome::Selected(
                    acp::SelectedPermissionOutcome::new(option.option_id),
                );
            }
        }
        self.send(json!({ "id": id, "result": acp::RequestPermissionResponse::new(outcome) }));
        Ok(())
    }

    fn advance(&mut self, response: Result<Json, acp::Error>) -> io::Result<()> {
        match (self.awaited, response) {
            (Awaited::Continue, Err(_)) => {
                self.listener.starts_afresh()?;
                self.open(&acp::AgentCapabilities::default());
            }
            (_, Err(error)) => {
                let details = error
                    .data
                    .as_ref()
                    .and_then(|data| data["details"].as_str())
                    .unwrap_or_default();
                let status = Some(i32::from(error.code))
                    .filter(|code| (400..600).contains(code))
                    .map(|code| code.to_string());
                self.end(Err(self.fault(&format!(
                    "{} {} {details}",
                    status.unwrap_or_default(),
                    error.message
                ))));
            }
            (Awaited::Initialize, Ok(result)) => {
                match from_value::<acp::InitializeResponse>(result) {
                    Ok(response) if response.protocol_version == ProtocolVersion::V1 => {
                        self.open(&response.agent_capabilities)
                    }
                    _ => self.end(Err(Fault::lasting(
                        "the program does not speak version 1 of the Agent Client Protocol",
                    ))),
                }
            }
            (Awaited::Continue | Awaited::Open, Ok(result)) => self.pick_model(&result),
            (Awaited::PickModel, Ok(_)) => self.prompt(&self.request.brief),
            (Awaited::Prompt, Ok(result)) => self.conclude(result),
        }
        Ok(())
    }

    fn open(&mut self, can: &acp::AgentCapabilities) {
        let team_tools = self
            .request
            .team_tools
            .as_deref()
            .and_then(<[String]>::split_first);
        let servers = team_tools.map(|(program, args)| {
            acp::McpServer::Stdio(acp::McpServerStdio::new(TEAM_SERVER, program).args(args.into()))
        });
        let mut params = json!(
            acp::NewSessionRequest::new(self.request.start()).mcp_servers(Vec::from_iter(servers))
        );
        let (method, session) = match &self.request.conversation {
            Conversation::Resume(session) if can.session_capabilities.resume.is_some() => {
                ("session/resume", session)
            }
            Conversation::Resume(session) if can.load_session => ("session/load", session),
            Conversation::Fork(session) if can.session_capabilities.fork.is_some() => {
                ("session/fork", session)
            }
            _ => return self.ask(Awaited::Open, "session/new", params),
        };
        params["sessionId"] = session.id.as_str().into();
        self.ask(Awaited::Continue, method, params);
    }

    fn pick_model(&mut self, opened: &Json) {
        let id = opened["sessionId"]
            .as_str()
            .map(String::from)
            .or_else(|| Some(self.session.take()?.id))
            .unwrap_or_default();
        self.listener.session(self.session.insert(Session {
            id: id.clone(),
            ..Session::default()
        }));
        let options = opened["configOptions"].as_array().into_iter().flatten();
        // Gemini CLI has been given its model on the command line.
        let Some(model) = self
            .request
            .model
            .as_ref()
            .filter(|_| self.dialect != Dialect::Gemini)
        else {
            return self.prompt(&self.request.brief);
        };
        match options
            .into_iter()
            .find(|option| option["category"] == "model")
        {
            Some(option) => self.ask(
                Awaited::PickModel,
                "session/set_config_option",
                json!({ "sessionId": id, "configId": option["id"], "value": model }),
            ),
            None => self.ask(
                Awaited::PickModel,
                "session/set_model",
                json!({ "sessionId": id, "modelId": model }),
            ),
        }
    }

    fn prompt(&mut self, text: &str) {
        let id = self
            .session
            .as_ref()
            .map(|session| session.id.clone())
            .unwrap_or_default();
        self.ask(
            Awaited::Prompt,
            "session/prompt",
            acp::PromptRequest::new(id, vec![text.into()]),
        );
    }

    fn conclude(&mut self, result: Json) {
        let Ok(acp::PromptResponse {
            stop_reason, usage, ..
        }) = from_value(result)
        else {
            return self.end(Err(Fault::lasting(
                "the agent ended its turn in a way that flow does not know",
            )));
        };
        // opencode only reports the tokens of its last request.
        if let Some(tokens) =
            usage.filter(|_| self.dialect != Dialect::Opencode || self.turn.calls() == 0)
        {
            (self.usage.input_tokens, self.usage.output_tokens) =
                (Some(tokens.input_tokens), Some(tokens.output_tokens));
        }
        match stop_reason {
            // Some programs take a refusal as the end of their turn.
            acp::StopReason::EndTurn
                if self.turn.message.trim().is_empty() && std::mem::take(&mut self.has_refused) =>
            {
                self.prompt(CARRY_ON)
            }
            acp::StopReason::EndTurn => self.end(Ok(())),
            acp::StopReason::MaxTurnRequests => self.end(Err(Fault::lasting(
                "the agent ran out of the turns that its program allows",
            ))),
            reason => self.end(Err(Fault::lasting(format!(
                "the agent stopped before it had answered: {}",
                json!(reason)
            )))),
        }
    }

    pub fn reply(self, exit: Exit) -> io::Result<Reply> {
        let turns = self
            .turn
            .calls()
            .saturating_add(u32::from(self.ending == Some(Ok(()))));
        if !self.turn.message.trim().is_empty() {
            self.listener.say(&self.turn.message)?;
        }
        let answer = match self.ending {
            Some(Ok(())) => Ok(self.turn.message),
            Some(Err(fault)) if exit != Exit::Cancelled => Err(fault),
            _ => {
                self.listener.log(self.last_words.text().as_bytes())?;
                Err(Fault::from_crash(exit, &self.last_words))
            }
        };
        Ok(Reply {
            answer,
            usage: Usage {
                turns: Some(turns),
                ..self.usage
            },
            session: self.session,
        })
    }
}
