use super::options::list;
use serde_json::Value as Json;
use std::path::PathBuf;

/// All that an agent has said of one call of a tool, over several updates.
#[derive(Clone, Default)]
pub struct ToolCall {
    pub title: String,
    pub name: Option<String>,
    /// Such as `read`, `edit` or `execute`.
    pub kind: String,
    /// Such as `pending` or `completed`.
    pub status: String,
    pub locations: Vec<PathBuf>,
    /// The files that it shows a diff of.
    pub diffs: Vec<PathBuf>,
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
        if update["content"].is_array() {
            let of_type = |kind| list(&update["content"]).filter(move |part| part["type"] == kind);
            self.diffs = of_type("diff").filter_map(path).collect();
            self.output = of_type("content").map(text).collect();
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

/// Of a chunk of a message, or a part of a call's output. Empty for a picture or the like.
pub fn text(part: &Json) -> &str {
    let content = &part["content"];
    let text = content["text"].as_str();
    text.filter(|_| content["type"] == "text")
        .unwrap_or_default()
}
