//! Follows one process's events, and tells the listener.

use super::event::{Block, McpServer, Message, StreamEvent, System};
use super::input::{Input, allows};
use super::output::Output;
use crate::model::{Conversation, MAX_ANSWER, Session};
use crate::provider::{AgentRequest, Listener, transcript};
use jiff::Timestamp;
use std::io;

pub struct Reader<'a> {
    request: &'a AgentRequest,
    barred: &'a [String],
    listener: &'a mut dyn Listener,
    counted_cost: f64,
    latest_reply: Option<String>,
    /// The id of the reply that `output.last_message` is from.
    latest_text: Option<String>,
    denied_calls: Vec<String>,
    pub(super) input: Input,
    pub output: Output,
}

impl<'a> Reader<'a> {
    pub fn new(
        request: &'a AgentRequest,
        conversation: &Conversation,
        barred: &'a [String],
        listener: &'a mut dyn Listener,
    ) -> Self {
        let counted_cost = conversation
            .session()
            .map_or(0.0, |session| session.counted_cost);
        Self {
            request,
            barred,
            listener,
            counted_cost,
            latest_reply: None,
            latest_text: None,
            denied_calls: Vec::new(),
            input: Input::default(),
            output: Output::default(),
        }
    }

    pub fn errors(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.output.tail.push(bytes);
        self.listener.log(bytes)
    }

    pub fn line(&mut self, line: &[u8]) -> io::Result<()> {
        let Ok(event) = serde_json::from_slice(line) else {
            return self.listener.log(line);
        };
        match event {
            StreamEvent::System(System::Init {
                session_id,
                mcp_servers,
            }) => {
                let session = Session {
                    counted_cost: self.counted_cost,
                    ..Session::tallied(session_id)
                };
                self.listener.session(&session);
                self.output.session = Some(session);
                self.check(&mcp_servers);
            }
            StreamEvent::System(System::ApiRetry { error }) => self
                .listener
                .say(&format!("A request failed ({error}), trying again"))?,
            StreamEvent::System(System::PermissionDenied { tool_use_id }) => {
                self.denied_calls.push(tool_use_id)
            }
            StreamEvent::Assistant {
                message,
                error,
                parent_tool_use_id,
            } => {
                if error.is_none() && message.id != self.latest_reply {
                    self.output.turns = self.output.turns.saturating_add(1);
                    self.latest_reply.clone_from(&message.id);
                }
                if parent_tool_use_id.is_some() {
                    self.output.is_out_of_turns = self.output.turns > self.request.max_turns;
                } else if error.is_none() {
                    self.keep_text(&message);
                }
                self.output.cause = error;
                self.reply(message)?;
            }
            StreamEvent::ControlRequest {
                request_id,
                request: question,
            } => {
                let is_allowed = allows(self.request, &question);
                self.input.answer(&request_id, is_allowed);
            }
            StreamEvent::User { message } => self.results(message)?,
            StreamEvent::RateLimit {
                rate_limit_info: limit,
            } => {
                let reset = limit.resets_at.filter(|_| limit.status == "rejected");
                self.output.quota_reset =
                    reset.and_then(|second| Timestamp::from_second(second).ok());
            }
            StreamEvent::Result(summary) => {
                self.output.summary = Some(summary);
                self.input.close();
            }
            StreamEvent::System(System::Other) | StreamEvent::Other => {}
        }
        Ok(())
    }

    fn check(&mut self, servers: &[McpServer]) {
        let named: Vec<_> = self.request.servers().collect();
        // If the role names no server, one rule has denied them all.
        if named.is_empty() {
            return;
        }
        let usable = |name| {
            servers.iter().any(|server| {
                server.name == name && matches!(server.status.as_str(), "connected" | "pending")
            })
        };
        self.output.missing_server = named
            .iter()
            .copied()
            .find(|&name| !usable(name))
            .map(String::from);
        let started = servers.iter().map(|server| server.name.clone());
        self.output.foreign_servers = started
            .filter(|name| !named.contains(&name.as_str()) && !self.barred.contains(name))
            .collect();
    }

    /// A reply comes as an event for each of its blocks.
    fn keep_text(&mut self, message: &Message) {
        let text = message.content.text();
        if text.trim().is_empty() {
            return;
        }
        self.output.ends_with_text = true;
        let kept = &mut self.output.last_message;
        if message.id.is_none() || message.id != self.latest_text {
            *kept = text;
            self.latest_text.clone_from(&message.id);
        } else if kept.len() <= MAX_ANSWER {
            *kept += &format!("\n{text}");
        }
    }

    fn reply(&mut self, message: Message) -> io::Result<()> {
        for block in message.content.into_blocks() {
            match block {
                Block::Text { text } if !text.trim().is_empty() => self.listener.say(&text)?,
                Block::ToolUse { name, input } => {
                    self.output.ends_with_text = false;
                    self.listener
                        .call(&transcript::call(&name, &input, &self.request.dir))?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn results(&mut self, message: Message) -> io::Result<()> {
        for block in message.content.into_blocks() {
            let Block::ToolResult {
                tool_use_id,
                content,
                is_error,
            } = block
            else {
                continue;
            };
            if let Some(index) = self
                .denied_calls
                .iter()
                .position(|call| *call == tool_use_id)
            {
                self.denied_calls.swap_remove(index);
                self.listener.log(b"  denied\n")?;
            } else {
                let text = content.map(|content| content.text()).unwrap_or_default();
                let text = text
                    .trim_start_matches("<tool_use_error>")
                    .trim_end_matches("</tool_use_error>");
                self.listener.result(text, is_error == Some(true))?;
            }
        }
        Ok(())
    }
}
