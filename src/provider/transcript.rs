//! Words an agent's messages, tool calls and results for people.

use serde_json::Value;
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
const LINE_WIDTH: usize = 200;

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

pub fn clip(line: &str) -> String {
    match line.char_indices().nth(LINE_WIDTH) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}
