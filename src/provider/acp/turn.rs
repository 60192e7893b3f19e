//! What an agent says and does in answer to one brief.

use super::tool_call::{self, ToolCall};
use crate::model::MAX_ANSWER;
use crate::provider::{Listener, transcript};
use serde_json::Value as Json;
use std::collections::HashMap;
use std::io;
use std::path::Path;

#[derive(Default)]
pub struct Turn {
    /// What it has said since its last tool call.
    pub message: String,
    /// The protocol does not tell of turns, so each tool call counts as one.
    calls: HashMap<String, Call>,
}

#[derive(Default)]
struct Call {
    known: ToolCall,
    is_logged: bool,
}

impl Turn {
    pub fn calls(&self) -> u32 {
        u32::try_from(self.calls.len()).unwrap_or(u32::MAX)
    }

    pub fn hear_chunk(&mut self, chunk: &Json) {
        // So Gemini CLI marks a message that begins again after a broken stream.
        if chunk["_meta"]["reset"] == true {
            self.message.clear();
        }
        if self.message.len() <= MAX_ANSWER {
            self.message += tool_call::text(chunk);
        }
    }

    /// Gives all that is known of the call, or `None` if the update names no call.
    pub fn update(
        &mut self,
        update: &Json,
        dir: &Path,
        listener: &mut dyn Listener,
    ) -> io::Result<Option<ToolCall>> {
        let Some(id) = update["toolCallId"].as_str() else {
            return Ok(None);
        };
        if !self.calls.contains_key(id) && !self.message.trim().is_empty() {
            listener.say(&std::mem::take(&mut self.message))?;
        }
        let call = self.calls.entry(id.into()).or_default();
        call.known.update(update);
        let known = call.known.clone();
        // A call that is still pending may not have its arguments yet.
        if known.has_started() && !std::mem::replace(&mut call.is_logged, true) {
            let path = known
                .locations
                .first()
                .map(|location| transcript::within(dir, location))
                .filter(|path| !known.title.contains(path));
            let title = if known.title.is_empty() {
                known.kind.clone()
            } else {
                transcript::within(dir, known.title.as_ref())
            };
            listener.call(format!("{title} {}", path.unwrap_or_default()).trim())?;
        }
        if known.has_ended() {
            call.known.diffs = Vec::new();
            call.known.output = String::new();
            listener.result(&known.output, known.has_failed())?;
        }
        Ok(Some(known))
    }
}
