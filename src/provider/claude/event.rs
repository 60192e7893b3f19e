//! What Claude Code prints, as far as flow reads it.

use crate::model::Usage;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum StreamEvent {
    System(System),
    Assistant {
        message: Message,
        /// This is set on a message that the program wrote itself, to report a failed request.
        error: Option<String>,
        /// This is set on a message of a skill that runs as a conversation of its own.
        parent_tool_use_id: Option<String>,
    },
    ControlRequest {
        request_id: String,
        request: ToolRequest,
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
        mcp_servers: Vec<McpServer>,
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

/// The program asks whether a tool may be used, and waits for the answer.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ToolRequest {
    pub tool_name: String,
    pub input: Value,
    pub decision_reason_type: Option<String>,
    /// Whether the program's own automatic mode would be free to say yes.
    pub classifier_approvable: Option<bool>,
}

#[derive(Deserialize)]
pub struct McpServer {
    pub name: String,
    pub status: String,
}

#[derive(Deserialize)]
pub struct Message {
    /// The events that make up one reply of the model share this id.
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
    pub fn text(&self) -> String {
        let blocks = match self {
            Self::Text(text) => return text.clone(),
            Self::Blocks(blocks) => blocks,
        };
        let texts = blocks.iter().filter_map(|block| match block {
            Block::Text { text } => Some(text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n")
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
    /// This is `success` even when a request has failed.
    pub subtype: String,
    pub is_error: bool,
    pub result: Option<String>,
    pub errors: Vec<String>,
    pub terminal_reason: Option<String>,
    /// Why the model's last reply ended, such as `end_turn` or `tool_use`.
    pub stop_reason: Option<String>,
    pub api_error_status: Option<u16>,
    /// The cost of the whole session, and of the sessions that it was forked from.
    pub total_cost_usd: Option<f64>,
    /// The tokens of this process's main conversation.
    pub usage: Option<Tokens>,
    /// The usage of this process by model, including what compacting and skills have used.
    pub model_usage_since_last_result: Option<BTreeMap<String, ModelUsage>>,
}

impl Summary {
    pub fn is_success(&self) -> bool {
        self.subtype == "success" && !self.is_error
    }

    pub fn is_over_budget(&self) -> bool {
        self.subtype == "error_max_budget_usd"
    }

    pub fn tokens(&self) -> Vec<&Tokens> {
        let Some(main) = &self.usage else {
            return Vec::new();
        };
        match &self.model_usage_since_last_result {
            Some(models) if !models.is_empty() => {
                models.values().map(|model| &model.tokens).collect()
            }
            _ => vec![main],
        }
    }

    /// Whether the conversation no longer fits the model, even compacted.
    pub fn is_too_long(&self) -> bool {
        let said = self.result.as_deref().unwrap_or_default();
        self.terminal_reason.as_deref() == Some("prompt_too_long")
            || said.starts_with("Prompt is too long")
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Tokens {
    #[serde(alias = "inputTokens")]
    pub input_tokens: u64,
    #[serde(alias = "cacheCreationInputTokens")]
    pub cache_creation_input_tokens: u64,
    #[serde(alias = "cacheReadInputTokens")]
    pub cache_read_input_tokens: u64,
    #[serde(alias = "outputTokens")]
    pub output_tokens: u64,
}

impl Tokens {
    pub fn usage(&self) -> Usage {
        let input_tokens = self
            .input_tokens
            .saturating_add(self.cache_creation_input_tokens)
            .saturating_add(self.cache_read_input_tokens);
        Usage {
            input_tokens: Some(input_tokens),
            cached_tokens: Some(self.cache_read_input_tokens),
            output_tokens: Some(self.output_tokens),
            ..Usage::default()
        }
    }
}

#[derive(Deserialize)]
pub struct ModelUsage {
    #[serde(default, rename = "costUSD")]
    pub cost: f64,
    #[serde(flatten)]
    pub tokens: Tokens,
}
