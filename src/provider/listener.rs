use super::transcript::{clip, headline};
use crate::model::Session;
use crate::text::count;
use std::io;

/// How much of a tool's result is logged.
const RESULT_LINES: usize = 5;

/// Hears an agent while it works.
pub trait Listener {
    /// Called as soon as the conversation exists, so that it can be carried on after a crash.
    fn session(&mut self, session: &Session);

    /// One line on what the agent is doing now, such as `Edit src/main.rs`.
    fn activity(&mut self, activity: &str);

    /// Adds to the step's log, which people read: messages, tool calls, the program's errors.
    fn log(&mut self, bytes: &[u8]) -> io::Result<()>;
}

impl dyn Listener + '_ {
    pub(super) fn say(&mut self, text: &str) -> io::Result<()> {
        self.activity(&headline(text));
        self.log(format!("{}\n", text.trim()).as_bytes())
    }

    pub(super) fn call(&mut self, call: &str) -> io::Result<()> {
        self.activity(&headline(call));
        self.log(format!("> {call}\n").as_bytes())
    }

    /// Logs the start of a result, indented to stand under its call.
    pub(super) fn result(&mut self, text: &str, failed: bool) -> io::Result<()> {
        let text = if failed {
            &format!("failed: {text}")
        } else {
            text
        };
        let mut lines = text.lines();
        let mut shown = String::new();
        for line in lines.by_ref().take(RESULT_LINES) {
            shown += &format!("  {}\n", clip(line));
        }
        if let more @ 1.. = lines.count() {
            shown += &format!("  … {}\n", count(more, "more line"));
        }
        if shown.is_empty() {
            return Ok(());
        }
        self.log(shown.as_bytes())
    }

    pub(super) fn starts_afresh(&mut self) -> io::Result<()> {
        self.log(b"The earlier conversation cannot be carried on, so a new one starts.\n")
    }
}
