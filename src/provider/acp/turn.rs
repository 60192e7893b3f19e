//! What an agent says and does in answer to one brief.

use crate::model::MAX_ANSWER;
use crate::provider::{Listener, transcript};
use agent_client_protocol_schema::v1::{
    ContentBlock, SessionUpdate, ToolCall, ToolCallContent, ToolCallId, ToolCallStatus,
    ToolCallUpdate,
};
use std::collections::HashMap;
use std::io;
use std::path::Path;

#[derive(Default)]
pub struct Turn {
    /// What it has said since its last tool call.
    pub message: String,
    /// The protocol does not tell of turns, so each tool call counts as one.
    calls: HashMap<ToolCallId, Call>,
}

struct Call {
    known: ToolCall,
    is_logged: bool,
}

pub fn text(content: &ContentBlock) -> &str {
    if let ContentBlock::Text(text) = content {
        &text.text
    } else {
        ""
    }
}

impl Turn {
    pub fn calls(&self) -> u32 {
        u32::try_from(self.calls.len()).unwrap_or(u32::MAX)
    }

    pub fn hear(
        &mut self,
        update: SessionUpdate,
        dir: &Path,
        listener: &mut dyn Listener,
    ) -> io::Result<()> {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => {
                // So Gemini CLI marks a message that begins again after a broken stream.
                let reset = chunk.meta.as_ref().and_then(|meta| meta.get("reset"));
                if reset.is_some_and(|reset| *reset == true) {
                    self.message.clear();
                }
                if self.message.len() <= MAX_ANSWER {
                    self.message += text(&chunk.content);
                }
            }
            SessionUpdate::ToolCall(call) => _ = self.update(call.into(), dir, listener)?,
            SessionUpdate::ToolCallUpdate(update) => _ = self.update(update, dir, listener)?,
            _ => {}
        }
        Ok(())
    }

    /// Gives all that is known of the call.
    pub fn update(
        &mut self,
        update: ToolCallUpdate,
        dir: &Path,
        listener: &mut dyn Listener,
    ) -> io::Result<ToolCall> {
        let ToolCallUpdate {
            tool_call_id: id,
            fields,
            ..
        } = update;
        if !self.calls.contains_key(&id) && !self.message.trim().is_empty() {
            listener.say(&std::mem::take(&mut self.message))?;
        }
        let call = self.calls.entry(id.clone()).or_insert_with(|| Call {
            known: ToolCall::new(id, ""),
            is_logged: false,
        });
        call.known.update(fields);
        let known = call.known.clone();
        // A call that is still pending may not have its arguments yet.
        if known.status != ToolCallStatus::Pending && !std::mem::replace(&mut call.is_logged, true)
        {
            let path = known
                .locations
                .first()
                .map(|location| transcript::within(dir, &location.path))
                .filter(|path| !known.title.contains(path));
            let title = if known.title.is_empty() {
                format!("{:?}", known.kind)
            } else {
                transcript::within(dir, known.title.as_ref())
            };
            listener.call(format!("{title} {}", path.unwrap_or_default()).trim())?;
        }
        if matches!(
            known.status,
            ToolCallStatus::Completed | ToolCallStatus::Failed
        ) {
            (
                call.known.content,
                call.known.raw_input,
                call.known.raw_output,
            ) = Default::default();
            let texts = known.content.iter().filter_map(|content| {
                if let ToolCallContent::Content(content) = content {
                    Some(text(&content.content))
                } else {
                    None
                }
            });
            listener.result(
                &texts.collect::<String>(),
                known.status == ToolCallStatus::Failed,
            )?;
        }
        Ok(known)
    }
}
