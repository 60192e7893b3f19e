//! Words tool calls and their results for people.

use super::event::{Block, Content};
use serde_json::Value;
use std::path::Path;

/// The arguments that say most about a call, best first.
const SUBJECTS: [&str; 6] = ["command", "file_path", "notebook_path", "pattern", "url", "query"];
const RESULT_LINES: usize = 5;
const LINE_WIDTH: usize = 200;

/// Such as `Edit src/main.rs`.
pub fn call(tool: &str, input: &Value, dir: &Path) -> String {
    match SUBJECTS.iter().find_map(|&key| Some((key, input[key].as_str()?))) {
        Some((key, path)) if key.ends_with("_path") => {
            format!("{tool} {}", Path::new(path).strip_prefix(dir).unwrap_or(Path::new(path)).display())
        }
        Some((_, subject)) => format!("{tool} {subject}"),
        None => format!("{tool} {}", headline(&input.to_string())),
    }
}

/// The start of a result, indented to stand under its call.
pub fn result(content: Option<Content>, failed: bool) -> String {
    let texts = content.into_iter().flat_map(Content::into_blocks).filter_map(|block| match block {
        Block::Text { text } => Some(text),
        _ => None,
    });
    let text = texts.collect::<Vec<_>>().join("\n");
    let text = text.trim_start_matches("<tool_use_error>").trim_end_matches("</tool_use_error>");
    let text = if failed { &format!("failed: {text}") } else { text };
    let mut lines = text.lines();
    let mut shown: String = lines.by_ref().take(RESULT_LINES).map(|line| format!("  {}\n", clip(line))).collect();
    match lines.count() {
        0 => {}
        1 => shown += "  … 1 more line\n",
        more => shown += &format!("  … {more} more lines\n"),
    }
    shown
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
