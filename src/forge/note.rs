//! The comments through which `flow watch` and people talk: its notes, and their commands.

use super::comment::{ForgeComment, WriteAccess};
use super::reply::{MARKER, is_reply, quotation};
use crate::folder::digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A note's second line has this, its key, its version and a bracket.
const STAMP: &str = "[//]: # (flow note ";
const COMMAND: &str = "/flow";

/// A comment of the watcher's. Its first line marks it as flow's, so no agent is ever given it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Note {
    /// It tells the note from every other in its conversation, and has no space.
    pub key: String,
    /// flow's own words.
    pub text: String,
    /// It may hold an agent's words.
    pub quoted: String,
    /// flow's own last line.
    pub footer: String,
}

impl Note {
    /// Gives a digest of all that the note says.
    pub fn version(&self) -> String {
        let all = [self.text.as_str(), &self.quoted, &self.footer].join("\0");
        digest(all.as_bytes())[..16].into()
    }

    pub(super) fn body(&self) -> String {
        let head = format!("{MARKER})\n{STAMP}{} {})", self.key, self.version());
        let parts = [
            head,
            self.text.clone(),
            quotation(&self.quoted),
            self.footer.clone(),
        ];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n")
    }
}

/// A comment that bears on the watcher, by someone who certainly has write access.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Said {
    Note {
        id: String,
        key: String,
        version: String,
    },
    Command(SlashCommand),
}

/// A comment that starts with `/flow`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlashCommand {
    pub id: String,
    /// What follows `/flow`.
    pub words: String,
    pub created: Timestamp,
    /// Whether it may have been edited. On GitLab, anybody's emoji looks the same.
    #[serde(default)]
    pub is_edited: bool,
}

impl SlashCommand {
    /// Gives the note after `choice`, which may be empty, if the command makes that choice.
    pub fn note_after(&self, choice: &str) -> Option<&str> {
        let rest = self.words.strip_prefix(choice)?;
        let is_whole = rest
            .chars()
            .next()
            .is_none_or(|c| c.is_whitespace() || ":,.!".contains(c));
        is_whole.then(|| {
            rest.strip_prefix([':', ',', '.', '!'])
                .unwrap_or(rest)
                .trim()
        })
    }
}

impl Said {
    pub(super) fn of(comment: &ForgeComment) -> Option<Self> {
        if comment.access != WriteAccess::Certain {
            return None;
        }
        let id = comment.id.clone();
        if is_reply(comment) {
            let stamp = comment.body.lines().nth(1)?.strip_prefix(STAMP)?;
            let (key, version) = stamp.strip_suffix(')')?.split_once(' ')?;
            return Some(Self::Note {
                id,
                key: key.into(),
                version: version.into(),
            });
        }
        let (words, created) = (command_in(comment)?.into(), comment.created?);
        // GitLab's two times may differ by some milliseconds from the start.
        let is_edited = comment
            .updated
            .is_some_and(|it| it.duration_since(created).as_secs() > 0);
        Some(Self::Command(SlashCommand {
            id,
            words,
            created,
            is_edited,
        }))
    }
}

pub(super) fn command_in(comment: &ForgeComment) -> Option<&str> {
    let rest = comment.body.trim_start().strip_prefix(COMMAND)?;
    rest.chars()
        .next()
        .is_none_or(char::is_whitespace)
        .then(|| rest.trim())
}

/// Whether the comment has the form of a note or a command, whoever has written it.
pub(super) fn may_bear(comment: &ForgeComment) -> bool {
    comment.body.starts_with(MARKER) || command_in(comment).is_some()
}
