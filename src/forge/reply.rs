//! flow's replies, from which any checkout can tell which comments have been handled.

use super::comment::{ForgeComment, WriteAccess};
use super::markdown::harmless;
use crate::folder::digest;
use std::collections::HashSet;

/// A reply's first line has this, the ids of the comments that it answers, and a bracket. No forge
/// shows such a line, and an agent's text never comes first.
pub const MARKER: &str = "[//]: # (flow answers ";
/// In bytes. It leaves room for the last line within GitHub's limit.
const MAX_TEXT: usize = 60_000;

pub struct Reply {
    /// `None` means the conversation.
    pub thread: Option<String>,
    /// The run that replies, and its commit.
    pub occasion: String,
    /// The ids of the comments that it answers. Those that the agent has ignored are not among them.
    pub answers: Vec<String>,
    /// It may hold an agent's words.
    pub text: String,
    /// flow's own last line.
    pub footer: String,
}

impl Reply {
    pub(super) fn body(&self) -> String {
        let text = quotation(&self.text);
        let (answers, stamp) = (self.answers.join(" "), self.stamp());
        format!("{MARKER}{answers})\n{stamp}\n\n{text}\n\n{}", self.footer)
    }

    /// Whether the forge has this reply already.
    pub(super) fn is_among(&self, comments: &[ForgeComment]) -> bool {
        let stamp = self.stamp();
        let mut replies = comments.iter().filter(|it| is_reply(it));
        replies.any(|it| it.body.lines().nth(1) == Some(stamp.as_str()))
    }

    /// Gives the hidden second line, which tells this reply from every other.
    fn stamp(&self) -> String {
        let identity = serde_json::json!([self.occasion, self.thread, self.answers]);
        let id: String = digest(identity.to_string().as_bytes())
            .chars()
            .take(16)
            .collect();
        format!("[//]: # (flow reply {id})")
    }
}

/// Quotes an agent's text, cut to fit in a comment.
pub fn quotation(text: &str) -> String {
    match harmless(text) {
        whole if whole.len() <= MAX_TEXT => whole,
        // A cut after the escapes could open up code. No escape makes a text five times as long.
        _ => {
            harmless(&text[..text.floor_char_boundary(MAX_TEXT / 5)])
                + "\n\nThe rest is too long to show."
        }
    }
}

fn marked_ids(comment: &ForgeComment) -> Option<&str> {
    let first = comment.body.lines().next()?;
    first.strip_prefix(MARKER)?.strip_suffix(')')
}

/// Whether a comment is flow's reply, and so asks for nothing. An outsider's never is.
pub fn is_reply(comment: &ForgeComment) -> bool {
    comment.access >= WriteAccess::Probable && marked_ids(comment).is_some()
}

/// Gives the ids that flow's replies answer. Someone who may only read must not settle a comment.
pub fn answered(comments: &[ForgeComment]) -> HashSet<&str> {
    let trusted = comments
        .iter()
        .filter(|it| it.access >= WriteAccess::Assumed);
    trusted
        .filter_map(marked_ids)
        .flat_map(str::split_whitespace)
        .collect()
}
