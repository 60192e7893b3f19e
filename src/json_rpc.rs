//! The messages of JSON-RPC, of which both ACP and MCP are made. Each takes one line.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// A request, a notification or a response.
#[derive(Deserialize)]
pub struct Message {
    pub id: Option<Json>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Json,
    #[serde(default)]
    pub result: Json,
    pub error: Option<Error>,
}

#[derive(Deserialize, Serialize)]
pub struct Error {
    pub code: i32,
    pub message: String,
    #[serde(default, skip_serializing_if = "Json::is_null")]
    pub data: Json,
}

impl Error {
    pub fn invalid_request() -> Self {
        Self {
            code: -32600,
            message: "Invalid Request".into(),
            data: Json::Null,
        }
    }

    pub fn method_not_found() -> Self {
        Self {
            code: -32601,
            message: "Method not found".into(),
            data: Json::Null,
        }
    }
}

/// `message` may also be a batch of messages.
pub fn line(mut message: Json) -> String {
    let each = match &mut message {
        Json::Array(batch) => batch.as_mut_slice(),
        single => std::slice::from_mut(single),
    };
    for message in each {
        message["jsonrpc"] = "2.0".into();
    }
    format!("{message}\n")
}
