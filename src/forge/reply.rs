//! flow's replies, from which any checkout can tell which comments have been handled.

use super::comment::ForgeComment;
use super::markdown::harmless;
use std::collections::HashSet;

/// A reply's first line has this, the ids of the comments that it answers, and a bracket. No forge
/// shows such a line, and an agent's text never comes first.
const MARKER: &str = "[//]: # (flow answers ";
/// In bytes. It leaves room for the last line within GitHub's limit.
const MAX_TEXT: usize = 60_000;

pub struct Reply {
    /// `None` means the conversation.
    pub thread: Option<String>,
    /// The ids of the comments that it answers.
    pub answers: Vec<String>,
    /// It may hold an agent's words.
    pub text: String,
    /// flow's own last line.
    pub footer: String,
}

impl Reply {
    pub(super) fn body(&self) -> String {
        let text = harmless(&self.text);
        let text = &text[..text.floor_char_boundary(MAX_TEXT)];
        format!(
            "{MARKER}{})\n\n{text}\n\n{}",
            self.answers.join(" "),
            self.footer
        )
    }
}

/// Gives the ids that a comment answers, if it is flow's reply. An outsider's never is.
pub fn answered_by(comment: &ForgeComment) -> Option<impl Iterator<Item = &str>> {
    let first = comment
        .body
        .lines()
        .next()
        .filter(|_| comment.is_by_insider)?;
    Some(first.strip_prefix(MARKER)?.strip_suffix(')')?.split(' '))
}

pub fn answered(comments: &[ForgeComment]) -> HashSet<&str> {
    comments.iter().filter_map(answered_by).flatten().collect()
}
