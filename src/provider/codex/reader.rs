//! Follows the events of one `codex exec`.

use super::event::{Item, StreamEvent, Tokens};
use crate::model::{Conversation, Session, Usage};
use crate::process::{Exit, Next};
use crate::provider::transcript;
use crate::provider::{AgentRequest, Cause, Fault, FaultKind, LastWords, Listener, Reply};
use std::io;

const LOGIN: &str = "Log in with `codex login`, or check its API key";

pub struct Reader<'a> {
    request: &'a AgentRequest,
    conversation: &'a Conversation,
    listener: &'a mut dyn Listener,
    session: Option<Session>,
    /// Codex does not tell of turns, so each tool call counts as one.
    calls: u32,
    message: String,
    ending: Option<Result<Tokens, Fault>>,
    /// Of the failure, if that is the ending.
    cause: Cause,
    pub last_words: LastWords,
}

impl<'a> Reader<'a> {
    pub fn new(
        request: &'a AgentRequest,
        conversation: &'a Conversation,
        listener: &'a mut dyn Listener,
    ) -> Self {
        Self {
            request,
            conversation,
            listener,
            session: Default::default(),
            calls: Default::default(),
            message: Default::default(),
            ending: Default::default(),
            cause: Cause::Unknown,
            last_words: Default::default(),
        }
    }

    /// Whether the conversation has failed at once, where a new one might not.
    pub fn is_dead_end(&self, exit: Exit) -> bool {
        match &self.ending {
            _ if self.has_worked() => false,
            Some(Ok(_)) => false,
            Some(Err(fault)) => {
                fault.kind == FaultKind::Lasting
                    && matches!(self.cause, Cause::Overflow | Cause::Unknown)
            }
            None => matches!(exit, Exit::Code(code) if code != 0 || self.session.is_none()),
        }
    }

    pub fn next(&self) -> Next {
        match self.ending {
            _ if self.calls > self.request.max_turns => Next::Stop,
            Some(_) => Next::Finished,
            None => Next::More,
        }
    }

    pub fn line(&mut self, line: &[u8]) -> io::Result<()> {
        match serde_json::from_slice(line) {
            Ok(_) if self.ending.is_some() => {}
            Ok(StreamEvent::Began { thread_id }) => {
                // Asked to resume a conversation that it has lost, Codex starts a new one.
                let resumed = self.conversation.resumed();
                let is_new = resumed.is_some_and(|session| session.id != thread_id);
                let counted = self.conversation.session().filter(|_| !is_new);
                self.listener.session(self.session.insert(Session {
                    id: thread_id,
                    is_tallied: true,
                    ..counted.cloned().unwrap_or_default()
                }));
            }
            Ok(StreamEvent::Started { item }) => self.start(item)?,
            Ok(StreamEvent::Completed {
                item: Item::AgentMessage { text },
            }) => {
                self.listener.say(&text)?;
                self.message = text;
            }
            Ok(StreamEvent::Completed {
                item:
                    Item::CommandExecution {
                        aggregated_output,
                        exit_code,
                        ..
                    },
            }) => {
                self.listener
                    .result(&aggregated_output, exit_code != Some(0))?;
            }
            Ok(StreamEvent::Done { usage }) => self.ending = Some(Ok(usage)),
            Ok(StreamEvent::Failed { error }) => self.fail(&error.message),
            Ok(StreamEvent::Trouble(complaint)) => self.listener.say(&complaint.message)?,
            Ok(StreamEvent::Completed { .. } | StreamEvent::Other) => {}
            Err(_) => self.listener.log(line)?,
        }
        Ok(())
    }

    fn fail(&mut self, said: &str) {
        let mut fault = Fault::from_words("Codex", said, LOGIN);
        self.cause = Cause::of(said);
        // The retry has Codex compact the conversation, or else starts a new one.
        if self.cause == Cause::Overflow && self.has_worked() {
            fault.kind = FaultKind::Transient;
        }
        self.ending = Some(Err(fault));
    }

    fn has_worked(&self) -> bool {
        self.calls > 0 || !self.message.is_empty()
    }

    fn start(&mut self, item: Item) -> io::Result<()> {
        let call = match item {
            Item::CommandExecution { command, .. } => format!("Run {command}"),
            Item::FileChange { changes } => {
                format!(
                    "Edit {}",
                    crate::text::some_of(
                        changes
                            .iter()
                            .map(|change| transcript::within(&self.request.dir, &change.path))
                    )
                )
            }
            Item::McpToolCall { server, tool } => format!("{server} {tool}"),
            Item::WebSearch { query } => format!("Search {query}"),
            Item::AgentMessage { .. } | Item::Other => return Ok(()),
        };
        self.message.clear();
        self.calls = self.calls.saturating_add(1);
        if self.calls > self.request.max_turns {
            self.ending = Some(Err(Fault::out_of_turns(self.request.max_turns)));
        }
        self.listener.call(&call)
    }

    pub fn reply(mut self, exit: Exit) -> io::Result<Reply> {
        let mut usage = Usage {
            turns: Some(self.calls),
            ..Usage::default()
        };
        let answer = match self.ending {
            Some(Ok(tokens)) => {
                let session = self.session.as_mut();
                usage = uncounted(&tokens, session.unwrap_or(&mut Session::default()));
                usage.turns = Some(self.calls.saturating_add(1));
                Ok(self.message)
            }
            Some(Err(fault)) => Err(fault),
            None => {
                self.listener.log(self.last_words.text().as_bytes())?;
                Err(Fault::from_crash(exit, &self.last_words))
            }
        };
        Ok(Reply {
            answer,
            usage,
            session: self.session.or(self.conversation.resumed()),
        })
    }
}

/// The part of a conversation's `total` that is new, which the session then has as counted.
fn uncounted(total: &Tokens, session: &mut Session) -> Usage {
    let take = |total: u64, counted: &mut u64| {
        let before = std::mem::replace(counted, total);
        // A smaller total has begun again.
        total.checked_sub(before).unwrap_or(total)
    };
    let [counted_input, counted_output] = &mut session.counted_tokens;
    let input = take(total.input_tokens, counted_input);
    let cached = take(
        total.cached_input_tokens,
        &mut session.counted_cached_tokens,
    );
    Usage {
        input_tokens: Some(input),
        cached_tokens: Some(cached.min(input)),
        output_tokens: Some(take(total.output_tokens, counted_output)),
        ..Usage::default()
    }
}
