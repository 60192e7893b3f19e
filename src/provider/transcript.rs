//! Words an agent's messages, tool calls and results for people, and tells them to a listener.

use crate::model::Session;
use crate::text::count;
use serde_json::Value;
use std::io;
use std::path::Path;

/// How many lines of a tool's result are logged.
const RESULT_LINES: usize = 5;

/// Is told what an agent does while it works.
pub trait Listener {
    /// Receives the conversation as soon as it exists, so that it can be resumed after a crash.
    fn session(&mut self, session: &Session);

    /// Receives one line on what the agent is doing now, such as `Edit src/main.rs`.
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

/// The arguments that say most about a call, best first.
const SUBJECTS: [&str; 6] = [
    "command",
    "file_path",
    "notebook_path",
    "pattern",
    "url",
    "query",
];
const LINE_WIDTH: usize = 200;

/// Describes a tool call in one line, such as `Edit src/main.rs`.
pub fn call(tool: &str, input: &Value, dir: &Path) -> String {
    match SUBJECTS
        .iter()
        .find_map(|&key| Some((key, input[key].as_str()?)))
    {
        Some((key, path)) if key.ends_with("_path") => {
            format!("{tool} {}", within(dir, path.as_ref()))
        }
        Some((_, subject)) => format!("{tool} {subject}"),
        None => format!("{tool} {}", headline(&input.to_string())),
    }
}

pub fn within(dir: &Path, path: &Path) -> String {
    path.strip_prefix(dir).unwrap_or(path).display().to_string()
}

pub fn headline(text: &str) -> String {
    clip(text.trim_start().lines().next().unwrap_or_default())
}

pub fn clip(line: &str) -> String {
    match line.char_indices().nth(LINE_WIDTH) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}
