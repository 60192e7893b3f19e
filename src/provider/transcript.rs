//! Words an agent's messages, tool calls and results for people.

use super::Listener;
use serde_json::Value;
use std::io;
use std::path::Path;

/// The arguments that say most about a call, best first.
const SUBJECTS: [&str; 6] = [
    "command",
    "file_path",
    "notebook_path",
    "pattern",
    "url",
    "query",
];
const RESULT_LINES: usize = 5;
const LINE_WIDTH: usize = 200;
const LAST_WORDS: usize = 2048;

/// The end of a program's standard error, which may explain a crash.
#[derive(Default)]
pub struct LastWords(Vec<u8>);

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
        let mut shown: String = lines
            .by_ref()
            .take(RESULT_LINES)
            .map(|line| format!("  {}\n", clip(line)))
            .collect();
        if let more @ 1.. = lines.count() {
            shown += &format!("  … {}\n", crate::text::count(more, "more line"));
        }
        if shown.is_empty() {
            Ok(())
        } else {
            self.log(shown.as_bytes())
        }
    }
}

impl LastWords {
    pub fn hear(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
        self.0.drain(..self.0.len().saturating_sub(LAST_WORDS));
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.0)
    }
}

/// Such as `Edit src/main.rs`.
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

fn clip(line: &str) -> String {
    match line.char_indices().nth(LINE_WIDTH) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}
