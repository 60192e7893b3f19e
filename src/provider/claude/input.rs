use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

const REFUSAL: &str = "This step may not do that, and there is nobody to ask.";

/// Claude Code's standard input. The default one is closed.
#[derive(Default)]
pub struct Input(Option<UnboundedSender<Vec<u8>>>);

impl Input {
    /// Starts with one message, made of these texts.
    pub fn open(texts: &[String]) -> (Self, UnboundedReceiver<Vec<u8>>) {
        let (sender, receiver) = unbounded_channel();
        let input = Self(Some(sender));
        let blocks = texts
            .iter()
            .map(|text| json!({ "type": "text", "text": text }));
        let message = json!({ "role": "user", "content": Value::from_iter(blocks) });
        input.send(&json!({ "type": "user", "message": message }));
        (input, receiver)
    }

    pub fn answer(&self, question: &str, is_allowed: bool) {
        let decision = if is_allowed {
            json!({ "behavior": "allow" })
        } else {
            json!({ "behavior": "deny", "message": REFUSAL })
        };
        let response =
            json!({ "subtype": "success", "request_id": question, "response": decision });
        self.send(&json!({ "type": "control_response", "response": response }));
    }

    /// Until then, the program waits for another message.
    pub fn close(&mut self) {
        self.0 = None;
    }

    fn send(&self, message: &Value) {
        if let Some(sender) = &self.0 {
            // The program may have ended.
            _ = sender.send(format!("{message}\n").into_bytes());
        }
    }
}
