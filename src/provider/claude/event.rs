//! What Claude Code prints, as far as flow reads it.

use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StreamEvent {
    System(System),
    Assistant {
        message: Message,
        /// Set on a message that the program wrote itself, to tell of a failed request.
        error: Option<String>,
    },
    User {
        message: Message,
    },
    #[serde(rename = "rate_limit_event")]
    RateLimit {
        rate_limit_info: RateLimit,
    },
    Result(Summary),
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(tag = "subtype", rename_all = "snake_case")]
pub enum System {
    Init {
        session_id: String,
        #[serde(default)]
        mcp_servers: Vec<Server>,
    },
    ApiRetry {
        #[serde(default)]
        error: String,
    },
    PermissionDenied {
        tool_use_id: String,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct Server {
    pub name: String,
    pub status: String,
}

#[derive(Deserialize)]
pub struct Message {
    /// Shared by the events that make up one reply of the model.
    pub id: Option<String>,
    pub content: Content,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

impl Content {
    pub fn into_text(self) -> String {
        let text = |block| {
            if let Block::Text { text } = block {
                Some(text)
            } else {
                None
            }
        };
        self.into_blocks()
            .into_iter()
            .filter_map(text)
            .collect::<Vec<_>>()
            .join("\n")
    }
    pub fn into_blocks(self) -> Vec<Block> {
        match self {
            Self::Text(text) => vec![Block::Text { text }],
            Self::Blocks(blocks) => blocks,
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text {
        text: String,
    },
    ToolUse {
        name: String,
        #[serde(default)]
        input: Value,
    },
    ToolResult {
        tool_use_id: String,
        content: Option<Content>,
        is_error: Option<bool>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    pub status: String,
    pub resets_at: Option<i64>,
}

/// The closing event.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Summary {
    /// Also `success` when a request failed.
    pub subtype: String,
    pub is_error: bool,
    pub result: Option<String>,
    pub errors: Vec<String>,
    pub api_error_status: Option<u16>,
    /// Over the whole session, and those that it was forked from.
    pub total_cost_usd: Option<f64>,
    /// Of this process alone, as is the next.
    pub usage: Option<Tokens>,
    pub model_usage_since_last_result: Option<BTreeMap<String, ModelUsage>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub input_tokens: u64,
    pub cache_creation_input_tokens: u64,
    pub cache_read_input_tokens: u64,
    pub output_tokens: u64,
}

#[derive(Deserialize)]
pub struct ModelUsage {
    #[serde(default, rename = "costUSD")]
    pub cost: f64,
}
