//! JSON-RPC on a program's standard streams, one message a line.

use crate::json_rpc::{self, Error};
use serde_json::{Value as Json, json};
use tokio::sync::mpsc::UnboundedSender;

pub struct Connection {
    /// Dropping the sender closes the program's input.
    sender: Option<UnboundedSender<Vec<u8>>>,
    last_id: u64,
}

impl Connection {
    pub fn new(sender: UnboundedSender<Vec<u8>>) -> Self {
        Self {
            sender: Some(sender),
            last_id: 0,
        }
    }

    pub fn ask(&mut self, method: &str, params: Json) {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
    }

    /// Whether `id` is that of the latest request.
    pub fn awaits(&self, id: &Json) -> bool {
        *id == self.last_id
    }

    pub fn notify(&self, method: &str, params: Json) {
        self.send(json!({ "method": method, "params": params }));
    }

    pub fn answer(&self, id: Json, result: Json) {
        self.send(json!({ "id": id, "result": result }));
    }

    pub fn decline(&self, id: Json) {
        self.send(json!({ "id": id, "error": Error::method_not_found() }));
    }

    pub fn close(&mut self) {
        self.sender = None;
    }

    pub fn is_closed(&self) -> bool {
        self.sender.is_none()
    }

    fn send(&self, message: Json) {
        if let Some(sender) = &self.sender {
            // If the agent has gone, its exit says so.
            _ = sender.send(json_rpc::line(message).into());
        }
    }
}

/// Returns all that an error says, after the model's HTTP status if the error has one.
pub fn error_text(error: &Error) -> String {
    let details = error.data["details"].as_str();
    let said = format!("{} {}", error.message, details.unwrap_or_default());
    match error.code {
        status @ 400..600 => format!("{status} {said}"),
        _ => said,
    }
}
