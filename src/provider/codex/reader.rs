//! Follows the events that one `codex exec` prints.

use super::namespaces;
use super::rollout::Rollout;
use crate::model::{Conversation, Session, Usage};
use crate::process::{Exit, Next};
use crate::provider::turn_counter::{MAX_CALLS_IN_TURN, TurnCounter};
use crate::provider::{
    AgentRequest, ErrorCategory, Fault, FaultKind, Listener, OutputTail, Reply, transcript,
};
use serde::Deserialize;
use std::io;
use std::path::PathBuf;

const LOGIN: &str = "Log in with `codex login`, or check its API key";

pub struct Reader<'a> {
    request: &'a AgentRequest,
    conversation: &'a Conversation,
    listener: &'a mut dyn Listener,
    session: Option<Session>,
    calls: u32,
    /// The replies that have called a tool, as last counted.
    turns: u32,
    pub(super) rollout: Option<Rollout>,
    /// The turns as the events suggest them, for a conversation that has no rollout.
    guess: TurnCounter,
    message: String,
    ending: Option<Result<Tokens, Fault>>,
    /// The category of the error, if the ending is a failure.
    category: ErrorCategory,
    pub tail: OutputTail,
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
            turns: 0,
            rollout: None,
            guess: TurnCounter::default(),
            message: Default::default(),
            ending: Default::default(),
            category: ErrorCategory::Unknown,
            tail: Default::default(),
        }
    }

    /// Whether the conversation has failed at once, where a new one might not.
    pub fn is_dead_end(&self, exit: Exit) -> bool {
        match &self.ending {
            _ if self.has_worked() => false,
            Some(Ok(_)) => false,
            Some(Err(fault)) => {
                fault.kind == FaultKind::Lasting
                    && matches!(
                        self.category,
                        ErrorCategory::Overflow | ErrorCategory::Unknown
                    )
            }
            None => matches!(exit, Exit::Code(code) if code != 0 || self.session.is_none()),
        }
    }

    pub fn next(&self) -> Next {
        match self.ending {
            _ if self.turns > self.request.max_turns => Next::Stop,
            Some(_) => Next::Finished,
            None => Next::More,
        }
    }

    pub fn line(&mut self, line: &[u8]) -> io::Result<()> {
        match serde_json::from_slice(line) {
            Ok(_) if self.ending.is_some() => {}
            Ok(StreamEvent::Began { thread_id }) => {
                // When Codex is asked to resume a conversation that it has lost, it starts a new
                // one.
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
                self.guess.end_call();
                self.listener
                    .result(&aggregated_output, exit_code != Some(0))?;
            }
            Ok(StreamEvent::Completed { .. }) => self.guess.end_call(),
            Ok(StreamEvent::Done { usage }) => self.ending = Some(Ok(usage)),
            Ok(StreamEvent::Failed { error }) => self.fail(&error.message),
            Ok(StreamEvent::Error(error)) => self.listener.say(&error.message)?,
            Ok(StreamEvent::Other) => {}
            Err(_) => self.listener.log(line)?,
        }
        Ok(())
    }

    fn fail(&mut self, said: &str) {
        let mut fault = Fault::from_error_text("Codex", said, LOGIN);
        self.category = ErrorCategory::of(said);
        // The retry has Codex compact the conversation, or else starts a new one.
        if self.category == ErrorCategory::Overflow && self.has_worked() {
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
                let relative =
                    |change: &FileChange| transcript::within(&self.request.dir, &change.path);
                format!(
                    "Edit {}",
                    crate::text::some_of(changes.iter().map(relative))
                )
            }
            Item::McpToolCall { server, tool } => format!("{server} {tool}"),
            Item::WebSearch { query } => format!("Search {query}"),
            Item::AgentMessage { .. } | Item::Other => return Ok(()),
        };
        self.message.clear();
        self.calls = self.calls.saturating_add(1);
        self.guess.begin_call();
        self.count_turns();
        if self.turns > self.request.max_turns {
            self.ending = Some(Err(Fault::out_of_turns(self.request.max_turns)));
        }
        self.listener.call(&call)
    }

    fn count_turns(&mut self) {
        let source = self.rollout.as_mut().zip(self.session.as_ref());
        self.turns = match source.and_then(|(rollout, session)| rollout.turns(&session.id)) {
            // The rollout may lag behind the events, and its form may change with Codex's version.
            Some(turns) => turns.clamp(self.calls.div_ceil(MAX_CALLS_IN_TURN), self.calls),
            None => self.guess.turns(),
        };
    }

    pub fn reply(mut self, exit: Exit) -> io::Result<Reply> {
        self.count_turns();
        let mut usage = Usage {
            turns: Some(self.turns),
            ..Usage::default()
        };
        let answer = match self.ending {
            Some(Ok(tokens)) => {
                let session = self.session.as_mut();
                usage = uncounted(&tokens, session.unwrap_or(&mut Session::default()));
                usage.turns = Some(self.turns.saturating_add(1));
                Ok(self.message)
            }
            Some(Err(fault)) => Err(fault),
            None => {
                self.listener.log(self.tail.text().as_bytes())?;
                Err(match namespaces::explain(&self.tail.text()) {
                    Some(message) if exit == Exit::Code(1) => Fault::lasting(message),
                    _ => Fault::from_crash(exit, &self.tail),
                })
            }
        };
        Ok(Reply {
            answer,
            usage,
            session: self.session.or(self.conversation.resumed()),
        })
    }
}

/// Returns the part of a conversation's `total` that is new, and notes it in the session.
fn uncounted(total: &Tokens, session: &mut Session) -> Usage {
    let take = |total: u64, counted: &mut u64| {
        let before = std::mem::replace(counted, total);
        // A total that has shrunk has been counted again from zero.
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

#[derive(Deserialize)]
#[serde(tag = "type")]
pub enum StreamEvent {
    #[serde(rename = "thread.started")]
    Began { thread_id: String },
    #[serde(rename = "item.started")]
    Started { item: Item },
    #[serde(rename = "item.completed")]
    Completed { item: Item },
    /// The usage is that of the whole conversation.
    #[serde(rename = "turn.completed")]
    Done { usage: Tokens },
    #[serde(rename = "turn.failed")]
    Failed { error: ErrorMessage },
    /// Codex may still recover from this error.
    #[serde(rename = "error")]
    Error(ErrorMessage),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Item {
    AgentMessage {
        text: String,
    },
    CommandExecution {
        command: String,
        aggregated_output: String,
        exit_code: Option<i32>,
    },
    FileChange {
        changes: Vec<FileChange>,
    },
    McpToolCall {
        server: String,
        tool: String,
    },
    WebSearch {
        query: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct FileChange {
    pub path: PathBuf,
}

#[derive(Deserialize)]
pub struct Tokens {
    pub input_tokens: u64,
    /// These are included in `input_tokens`.
    #[serde(default)]
    pub cached_input_tokens: u64,
    /// These include the tokens of the reasoning.
    pub output_tokens: u64,
}

#[derive(Deserialize)]
pub struct ErrorMessage {
    pub message: String,
}
