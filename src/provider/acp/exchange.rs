//! flow's side of one connection: it opens a session, picks the model and gives the brief.

use super::connection::{self, Connection};
use super::gemini::CommandGuard;
use super::turn::{self, Turn};
use super::usage::UsageCounter;
use super::{Dialect, opencode, permission, setup};
use crate::json_rpc::{self, Message};
use crate::model::{FailureCause, Session};
use crate::process::{Exit, Next};
use crate::provider::{AgentRequest, ErrorCategory, Fault, FaultKind, Listener, OutputTail, Reply};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::io;
use tokio::sync::mpsc::UnboundedSender;

/// One failed request may be a blip. At this many in a row, flow's own retries take over.
const MAX_FAILED_REQUESTS: u32 = 2;
/// The code of the error that asks for a login.
const AUTH_REQUIRED: i32 = -32000;
const CARRY_ON: &str =
    "That is outside your tools or your files, so it was refused. Carry on without it.";

/// The request whose response is awaited.
#[derive(Clone, Copy, PartialEq)]
enum Awaited {
    Initialize,
    Login,
    Open,
    PickAgent,
    PickModel,
    PickEffort,
    Prompt,
}

pub struct Exchange<'a> {
    request: &'a AgentRequest,
    dialect: Dialect,
    guard: CommandGuard,
    connection: Connection,
    listener: &'a mut dyn Listener,
    awaited: Awaited,
    untried_logins: std::vec::IntoIter<String>,
    /// The request that resumes an earlier conversation. It is dropped once that has failed.
    continuation: Option<(&'static str, Json)>,
    session: Option<Session>,
    turn: Turn,
    has_refused: bool,
    failed_requests: u32,
    usage: UsageCounter,
    ending: Option<Result<(), Fault>>,
    tail: OutputTail,
}

impl<'a> Exchange<'a> {
    pub fn begin(
        request: &'a AgentRequest,
        dialect: Dialect,
        sender: UnboundedSender<Vec<u8>>,
        listener: &'a mut dyn Listener,
    ) -> Self {
        let mut connection = Connection::new(sender);
        connection.ask("initialize", setup::initialize_params());
        Self {
            request,
            dialect,
            guard: CommandGuard::default(),
            connection,
            listener,
            awaited: Awaited::Initialize,
            untried_logins: Default::default(),
            continuation: None,
            session: request.conversation.resumed(),
            turn: Turn::default(),
            has_refused: false,
            failed_requests: 0,
            usage: UsageCounter::default(),
            ending: None,
            tail: OutputTail::default(),
        }
    }

    pub(super) fn guarded_by(self, guard: CommandGuard) -> Self {
        Self { guard, ..self }
    }

    pub fn next(&self) -> Next {
        match self.ending {
            None => Next::More,
            Some(Err(_)) if self.connection.is_closed() => Next::Stop,
            Some(_) => Next::Finished,
        }
    }

    fn ask(&mut self, awaited: Awaited, method: &str, params: Json) {
        self.awaited = awaited;
        self.connection.ask(method, params);
    }

    fn session_id(&self) -> String {
        self.session.clone().unwrap_or_default().id
    }

    fn end(&mut self, ending: Result<(), Fault>) {
        self.ending.get_or_insert(ending);
        self.connection.close();
    }

    /// Cancels the turn, so that the agent can stop its tools and say what it has spent. Returns
    /// whether a turn was under way.
    pub fn cancel(&mut self, reason: Fault) -> bool {
        let is_at_work = self.awaited == Awaited::Prompt && self.ending.is_none();
        if is_at_work {
            let notice = json!({ "sessionId": self.session_id() });
            self.connection.notify("session/cancel", notice);
            self.ending = Some(Err(reason));
        }
        is_at_work
    }

    fn fault(&self, said: &str) -> Fault {
        let (program, login) = self.dialect.name_and_login_hint();
        Fault::from_error_text(program, said, login)
    }

    pub fn hear(&mut self, line: &[u8]) -> io::Result<()> {
        let Ok(message) = serde_json::from_slice::<Message>(line) else {
            return self.listener.log(line);
        };
        match (message.method.as_deref(), message.id) {
            _ if self.connection.is_closed() => {}
            // Before the prompt, updates only replay an earlier conversation.
            (Some("session/update"), _) if self.awaited == Awaited::Prompt => {
                self.update(&message.params["update"])?
            }
            (Some("session/request_permission"), Some(id)) => {
                let outcome = self.decide(&message.params)?;
                self.connection.answer(id, json!({ "outcome": outcome }));
            }
            (Some(_), Some(id)) => self.connection.decline(id),
            (None, Some(id)) if self.connection.awaits(&id) => match message.error {
                Some(error) => self.recover(&error)?,
                None => self.advance(message.result)?,
            },
            _ => {}
        }
        if self.turn.counter.turns() > self.request.max_turns {
            self.cancel(Fault::out_of_turns(self.request.max_turns));
        }
        Ok(())
    }

    pub fn hear_error(&mut self, line: &[u8]) {
        self.tail.push(line);
        self.count_failure(&String::from_utf8_lossy(line));
    }

    fn count_failure(&mut self, line: &str) {
        if let Some(cause) = self.dialect.failed_request(line) {
            self.failed_requests += 1;
            if self.failed_requests >= MAX_FAILED_REQUESTS {
                self.cancel(self.fault(cause));
            }
        }
    }

    fn update(&mut self, update: &Json) -> io::Result<()> {
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => self.turn.hear_chunk(update),
            "agent_thought_chunk" => self.count_failure(turn::text_of(update)),
            // Whatever came before the user's message was still the replay.
            "user_message_chunk" => self.turn = Turn::default(),
            "usage_update" => {
                // Gemini CLI sends this after each reply of the model, and before the reply's calls.
                if self.dialect == Dialect::Gemini {
                    self.turn.counter.mark_reply();
                }
                if let Some(session) = &mut self.session {
                    self.usage.hear(update, session, self.dialect);
                }
            }
            kind @ ("tool_call" | "tool_call_update") => {
                if kind == "tool_call" {
                    self.failed_requests = 0;
                }
                self.turn.update(update, &self.request.dir, self.listener)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn decide(&mut self, asked: &Json) -> io::Result<Json> {
        if self.ending.is_some() {
            return Ok(permission::cancelled());
        }
        let dir = &self.request.dir;
        let Some(call) = self.turn.update(&asked["toolCall"], dir, self.listener)? else {
            return Ok(permission::cancelled());
        };
        let is_allowed = permission::allows(self.request, &call, self.dialect)
            && !self.guard.refuses(&call, &asked["options"])
            && self.turn.counter.turns() <= self.request.max_turns;
        self.has_refused = !is_allowed;
        Ok(permission::outcome(&asked["options"], is_allowed))
    }

    /// Goes on from a request that has failed.
    fn recover(&mut self, error: &json_rpc::Error) -> io::Result<()> {
        let is_opening = self.awaited == Awaited::Open;
        let needs_login =
            self.awaited == Awaited::Login || (is_opening && error.code == AUTH_REQUIRED);
        if needs_login && let Some(login) = self.untried_logins.next() {
            self.ask(Awaited::Login, "authenticate", json!({ "methodId": login }));
            return Ok(());
        }
        let said = connection::error_text(error);
        let fault = self.fault(&said);
        let may_be_the_conversation = matches!(
            ErrorCategory::of(&said),
            ErrorCategory::Overflow | ErrorCategory::Unknown
        );
        let is_refused = self.awaited == Awaited::Prompt
            && fault.kind == FaultKind::Lasting
            && may_be_the_conversation;
        if is_opening || is_refused {
            return self.start_afresh_or(fault);
        }
        self.end(Err(fault));
        Ok(())
    }

    /// Starts a new conversation if an earlier one was being resumed, or else ends with `fault`.
    fn start_afresh_or(&mut self, fault: Fault) -> io::Result<()> {
        if self.ending.is_some() || self.continuation.take().is_none() {
            self.end(Err(fault));
            return Ok(());
        }
        self.turn.message.clear();
        self.open();
        self.listener.starts_afresh()
    }

    /// Goes on from a request that has succeeded.
    fn advance(&mut self, result: Json) -> io::Result<()> {
        match self.awaited {
            Awaited::Initialize => self.initialized(&result),
            Awaited::Login => self.open(),
            Awaited::Open => {
                self.enter(&result);
                self.pick_agent(&result)?;
            }
            Awaited::PickAgent => self.pick_model(&result)?,
            Awaited::PickModel => self.pick_effort(&result)?,
            Awaited::PickEffort => self.prompt(&self.request.brief),
            Awaited::Prompt => self.conclude(&result)?,
        }
        Ok(())
    }

    fn initialized(&mut self, agent: &Json) {
        if agent["protocolVersion"] != setup::PROTOCOL_VERSION {
            return self.end(Err(Fault::lasting(
                "the program does not speak version 1 of the Agent Client Protocol",
            )));
        }
        self.untried_logins =
            setup::unattended_logins(self.dialect, &agent["authMethods"]).into_iter();
        self.continuation = setup::continuation(self.request, &agent["agentCapabilities"]);
        self.open();
    }

    fn open(&mut self) {
        let fresh = || ("session/new", setup::new_session(self.request));
        let (method, params) = self.continuation.clone().unwrap_or_else(fresh);
        self.ask(Awaited::Open, method, params);
    }

    fn enter(&mut self, opened: &Json) {
        let earlier = self.request.conversation.session();
        let earlier = earlier.filter(|_| self.continuation.is_some());
        let mut session = earlier.cloned().unwrap_or_default();
        if let Some(id) = opened["sessionId"].as_str() {
            session.id = id.into();
        }
        if self.dialect == Dialect::Opencode {
            session.folder = Some(self.request.start().into());
        }
        self.listener.session(self.session.insert(session));
    }

    fn pick(&mut self, awaited: Awaited, (method, mut params): (&str, Json)) {
        params["sessionId"] = self.session_id().into();
        self.ask(awaited, method, params);
    }

    /// A plugin or an administrator can make another of opencode's agents the default.
    fn pick_agent(&mut self, opened: &Json) -> io::Result<()> {
        if self.dialect == Dialect::Opencode
            && let Some(choice) = setup::pick_mode(opened, opencode::AGENT)
        {
            self.pick(Awaited::PickAgent, choice);
            return Ok(());
        }
        self.pick_model(opened)
    }

    fn pick_model(&mut self, opened: &Json) -> io::Result<()> {
        // Gemini CLI has been given its model on the command line.
        let model = self.request.model.as_ref();
        let Some(model) = model.filter(|_| self.dialect != Dialect::Gemini) else {
            return self.pick_effort(opened);
        };
        match setup::pick_model(opened, model) {
            Some(choice) => self.pick(Awaited::PickModel, choice),
            None => self.end(Err(Fault::lasting(format!(
                "the program offers no choice of model, so it cannot use `{model}`. \
                 Name the model in the provider's `command`, and none in the role"
            )))),
        }
        Ok(())
    }

    /// The effort is picked after the model, since each model has levels of its own.
    fn pick_effort(&mut self, offer: &Json) -> io::Result<()> {
        if let Some(effort) = self.request.effort {
            if let Some(choice) = setup::pick_effort(offer, effort) {
                self.pick(Awaited::PickEffort, choice);
                return Ok(());
            }
            let name = effort.name();
            let note = format!("The program offers no `{name}` effort, so it uses its own.\n");
            self.listener.log(note.as_bytes())?;
        }
        self.prompt(&self.request.brief);
        Ok(())
    }

    fn prompt(&mut self, text: &str) {
        let prompt = json!({
            "sessionId": self.session_id(),
            "prompt": [{ "type": "text", "text": text }],
        });
        self.ask(Awaited::Prompt, "session/prompt", prompt);
    }

    fn conclude(&mut self, response: &Json) -> io::Result<()> {
        // opencode only reports the tokens of its last request.
        let is_whole = self.dialect != Dialect::Opencode || self.turn.calls() == 0;
        if is_whole && let Ok(tokens) = Deserialize::deserialize(&response["usage"]) {
            self.usage.settle(&tokens, self.dialect);
        }
        let is_silent = self.ending.is_none() && self.turn.message.trim().is_empty();
        match response["stopReason"].as_str().unwrap_or_default() {
            // Some programs take a refusal as the end of their turn.
            "end_turn" if is_silent && std::mem::take(&mut self.has_refused) => {
                self.prompt(CARRY_ON)
            }
            "end_turn" => self.end(Ok(())),
            "max_tokens" => self.start_afresh_or(Fault::at_limit(
                FailureCause::ContextOverflow,
                "the conversation or the answer is too long for the model",
            ))?,
            "max_turn_requests" => self.end(Err(Fault::at_limit(
                FailureCause::OutOfTurns,
                "the agent ran out of the turns that its program allows",
            ))),
            reason @ ("refusal" | "cancelled") => self.end(Err(Fault::lasting(format!(
                "the agent stopped before it had answered: {reason:?}"
            )))),
            _ => self.end(Err(Fault::lasting(
                "the agent ended its turn in a way that flow does not know",
            ))),
        }
        Ok(())
    }

    /// Whether the program has gone while it was opening an earlier conversation.
    pub fn died_continuing(&self, exit: Exit) -> bool {
        self.awaited == Awaited::Open
            && self.continuation.is_some()
            && matches!(exit, Exit::Code(_) | Exit::Signal(_))
    }

    pub fn reply(self, exit: Exit) -> io::Result<Reply> {
        let has_answered = self.ending == Some(Ok(()));
        let turns = self
            .turn
            .counter
            .turns()
            .saturating_add(u32::from(has_answered));
        if !self.turn.message.trim().is_empty() {
            self.listener.say(&self.turn.message)?;
        }
        let answer = match self.ending {
            Some(Ok(())) => Ok(self.turn.message),
            Some(Err(fault)) if exit != Exit::Cancelled => Err(fault),
            _ => {
                self.listener.log(self.tail.text().as_bytes())?;
                Err(Fault::from_crash(exit, &self.tail))
            }
        };
        Ok(Reply {
            answer,
            usage: self.usage.total(turns),
            session: self.session,
        })
    }
}
