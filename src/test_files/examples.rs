//! Finds the examples in documentation, which some runners run as tests.
//!
//! They lie among the code, so flow cannot try them as they were written. It can only say so.

use crate::model::{Blob, Change};
use std::collections::HashSet;

/// The files with a line of an example that none of the changed files has any more.
pub fn with_rewritten_examples(
    changes: &[Change],
    read: &dyn Fn(&Blob) -> Option<String>,
) -> Vec<String> {
    let lines = |change: &Change, version: &Option<Blob>| {
        let find: fn(&str) -> Vec<String> = match change.path.rsplit('.').next() {
            Some("rs") => fenced_in_comments,
            Some("py" | "rst" | "md" | "txt") => sessions,
            _ => return Vec::new(),
        };
        let text = version.as_ref().and_then(read);
        text.map(|text| find(&text)).unwrap_or_default()
    };
    let kept: HashSet<String> = changes.iter().flat_map(|it| lines(it, &it.after)).collect();
    let has_loss = |it: &&Change| {
        lines(it, &it.before)
            .iter()
            .any(|line| !kept.contains(line))
    };
    let rewritten = changes.iter().filter(has_loss);
    rewritten.map(|change| change.path.clone()).collect()
}

/// The lines of Python's examples. An expected value comes with the statement that it belongs to.
fn sessions(text: &str) -> Vec<String> {
    let mut statement = "";
    let mut found = Vec::new();
    for line in text.lines().map(str::trim) {
        if line.starts_with(">>>") {
            statement = line;
        } else if ["", "\"\"\"", "'''", "```"].contains(&line) {
            statement = "";
        }
        if !statement.is_empty() {
            found.push(format!("{statement} {line}"));
        }
    }
    found
}

/// The lines of Rust's examples.
fn fenced_in_comments(text: &str) -> Vec<String> {
    let mut is_inside = false;
    let mut found = Vec::new();
    for line in text.lines().map(str::trim) {
        let comment = line.strip_prefix("///").or(line.strip_prefix("//!"));
        match comment.map(str::trim) {
            None => is_inside = false,
            Some(line) if line.starts_with("```") => is_inside = !is_inside,
            Some(line) if is_inside && !line.is_empty() => found.push(line.into()),
            Some(_) => {}
        }
    }
    found
}
