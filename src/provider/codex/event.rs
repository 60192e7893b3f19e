//! What Codex prints, as far as flow reads it.

use serde::Deserialize;
use std::path::PathBuf;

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
    Failed { error: Complaint },
    /// Codex may still get over it.
    #[serde(rename = "error")]
    Trouble(Complaint),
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
    /// A part of the input.
    #[serde(default)]
    pub cached_input_tokens: u64,
    /// The reasoning is a part of it.
    pub output_tokens: u64,
}

#[derive(Deserialize)]
pub struct Complaint {
    pub message: String,
}
