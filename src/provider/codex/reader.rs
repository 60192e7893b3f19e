//! Follows the events of one `codex exec`.

use super::event::{Item, StreamEvent, Tokens};
use crate::model::{Conversation, Session, Usage};
use crate::process::{Exit, Next};
use crate::provider::transcript;
use crate::provider::{AgentRequest, Fault, LastWords, Listener, Reply};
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
            last_words: Default::default(),
        }
    }

    pub fn has_begun(&self) -> bool {
        self.session.is_some()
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
                let counted_tokens = self
                    .conversation
                    .session()
                    .filter(|_| !is_new)
                    .map_or([0; 2], |session| session.counted_tokens);
                self.listener.session(self.session.insert(Session {
                    counted_tokens,
                    ..Session::tallied(thread_id)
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
            Ok(StreamEvent::Failed { error }) => {
                self.ending = Some(Err(Fault::from_words("Codex", &error.message, LOGIN)))
            }
            Ok(StreamEvent::Trouble(complaint)) => self.listener.say(&complaint.message)?,
            Ok(StreamEvent::Completed { .. } | StreamEvent::Other) => {}
            Err(_) => self.listener.log(line)?,
        }
        Ok(())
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
                let total = [tokens.input_tokens, tokens.output_tokens];
                let counted = self.session.as_mut().map_or([0; 2], |session| {
                    std::mem::replace(&mut session.counted_tokens, total)
                });
                [usage.input_tokens, usage.output_tokens] = [0, 1].map(|side| {
                    Some(
                        total[side]
                            .checked_sub(counted[side])
                            .unwrap_or(total[side]),
                    )
                });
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
