//! What an agent says and does in answer to one brief.

use crate::model::MAX_ANSWER;
use crate::provider::json::{entries, list, strings};
use crate::provider::turn_counter::TurnCounter;
use crate::provider::{Listener, transcript};
use serde_json::Value as Json;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Turn {
    /// What the agent has said since its last tool call.
    pub message: String,
    /// The `messageId` of the latest chunk that had one.
    message_id: Option<String>,
    /// The protocol does not report the model's replies, which are what `max_turns` limits.
    pub counter: TurnCounter,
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
        // This is how Gemini CLI marks a message that begins again after a broken stream.
        if chunk["_meta"]["reset"] == true {
            self.message.clear();
        }
        let id = chunk["messageId"].as_str();
        let earlier = id.and_then(|id| self.message_id.replace(id.into()));
        if self.message.len() <= MAX_ANSWER {
            // Each message is a paragraph of its own, since any of them may hold the answer.
            if earlier.is_some() && earlier.as_deref() != id && !self.message.trim().is_empty() {
                self.message.truncate(self.message.trim_end().len());
                self.message += "\n\n";
            }
            self.message += text_of(chunk);
        }
    }

    /// Applies an update to its tool call, and returns that call, or `None` if it names no call.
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
        let was_open = self.calls.get(id).is_some_and(|it| !it.known.has_ended());
        let is_new = !self.calls.contains_key(id) || update["sessionUpdate"] == "tool_call";
        let begins = is_new && !was_open;
        if begins {
            self.counter.begin_call();
        }
        let call = self.calls.entry(id.into()).or_default();
        call.known.update(update);
        if (begins || was_open) && call.known.has_ended() {
            self.counter.end_call();
        }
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

/// All that an agent has said of one call of a tool, over several updates.
#[derive(Clone, Default)]
pub struct ToolCall {
    pub title: String,
    pub name: Option<String>,
    /// The protocol's kind of tool, such as `read`, `edit` or `execute`.
    pub kind: String,
    /// The protocol's status, such as `pending` or `completed`.
    pub status: String,
    pub locations: Vec<PathBuf>,
    /// The files of which the call shows a diff.
    pub diffs: Vec<PathBuf>,
    /// The files that the tool's own arguments seem to name.
    pub arguments: Vec<PathBuf>,
    pub output: String,
}

impl ToolCall {
    /// A field that is missing or has another type stays as it was.
    pub fn update(&mut self, update: &Json) {
        // An agent may use an id again for another call.
        if update["sessionUpdate"] == "tool_call" {
            *self = Self::default();
        }
        let texts = [
            (&mut self.title, "title"),
            (&mut self.kind, "kind"),
            (&mut self.status, "status"),
        ];
        for (known, field) in texts {
            if let Some(text) = update[field].as_str() {
                *known = text.into();
            }
        }
        if let Some(name) = update["name"].as_str() {
            self.name = Some(name.into());
        }
        let path = |entry: &Json| entry["path"].as_str().map(PathBuf::from);
        if update["locations"].is_array() {
            self.locations = list(&update["locations"]).filter_map(path).collect();
        }
        if update["rawInput"].is_object() {
            let named = entries(&update["rawInput"]).filter(|(key, _)| names_a_file(key));
            let paths = named.flat_map(|(_, value)| strings(value).chain(value.as_str()));
            self.arguments = paths.map(PathBuf::from).collect();
        }
        if update["content"].is_array() {
            let of_type = |kind| list(&update["content"]).filter(move |part| part["type"] == kind);
            self.diffs = of_type("diff").filter_map(path).collect();
            self.output = of_type("content").map(text_of).collect();
        }
    }

    pub fn has_started(&self) -> bool {
        self.status == "in_progress" || self.has_ended()
    }

    pub fn has_ended(&self) -> bool {
        self.status == "completed" || self.has_failed()
    }

    pub fn has_failed(&self) -> bool {
        self.status == "failed"
    }
}

/// Whether a tool's argument has a name such as `path`, `file_path` or `targetFile`.
fn names_a_file(argument: &str) -> bool {
    let name = argument.to_lowercase().replace(['-', '_'], "");
    let name = name.trim_end_matches('s');
    let endings = ["path", "file", "filename", "destination"];
    endings.iter().any(|ending| name.ends_with(ending))
}

/// Returns the text of a message's chunk or of a part of a call's output. A picture has none.
pub fn text_of(part: &Json) -> &str {
    let content = &part["content"];
    let text = content["text"].as_str();
    text.filter(|_| content["type"] == "text")
        .unwrap_or_default()
}
