//! Keeps each comment on a line in the run's folder, from its first letter until an agent has it.

use crate::engine::State;
use crate::folder::digest;
use crate::model::{COMMENTS, RunStatus};
use crate::store::Run;
use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

const FORMAT: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Comment {
    pub path: String,
    pub line: u32,
    /// Whether the line is one of the old version.
    pub is_removed: bool,
    /// The id of the version of the file in which `line` counts.
    pub version: Option<String>,
    /// The text of the line that the comment is on.
    pub quote: String,
    pub text: String,
    /// The step in whose own diff the comment was made, if any.
    pub step: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    comment: Comment,
    /// This is set once the comment has gone out in a message, which its agent may never read.
    message: Option<SentMessage>,
}

#[derive(Serialize, Deserialize)]
struct SentMessage {
    to: String,
    digest: String,
}

impl Comment {
    pub fn save(&self, run: &Run) -> Result<()> {
        match self.text.trim() {
            "" => self.remove(run),
            _ => self.store(run, None),
        }
    }

    /// Notes that the comment is part of a message with this text, to the step `to`.
    pub fn save_as_sent(&self, run: &Run, to: &str, text: &str) -> Result<()> {
        let message = SentMessage {
            to: to.into(),
            digest: digest(text.as_bytes()),
        };
        self.store(run, Some(message))
    }

    pub fn remove(&self, run: &Run) -> Result<()> {
        let path = run.path(&self.file());
        crate::disk::refuse_links(&run.dir, &path)?;
        crate::disk::remove_all(&path)
    }

    fn store(&self, run: &Run, message: Option<SentMessage>) -> Result<()> {
        let stored = Stored {
            format: FORMAT,
            comment: self.clone(),
            message,
        };
        crate::disk::refuse_links(&run.dir, &run.path(&self.file()))?;
        run.write(&self.file(), &serde_json::to_vec(&stored)?)
    }

    /// One line has one comment, so the line gives the file its name.
    fn file(&self) -> String {
        let line = json!([self.path, self.line, self.is_removed, self.quote]);
        format!("{COMMENTS}/{}.json", digest(line.to_string().as_bytes()))
    }
}

/// Lists the comments that no agent has read, in the order of their lines.
pub fn unread(run: &Run) -> Result<Json> {
    let files = run.files_in(COMMENTS).into_iter();
    // A file may be removed between the listing and the reading.
    let contents = files.filter(|file| file.ends_with(".json"));
    let contents = contents.filter_map(|file| Some((run.read(&file).ok()?, run.path(&file))));
    let mut all = Vec::new();
    for (content, path) in contents {
        let path = path.display();
        let stored: Stored = serde_json::from_slice(&content)
            .with_context(|| format!("{path} is damaged; remove it"))?;
        ensure!(stored.format == FORMAT, "{path} needs a newer flow");
        all.push(stored);
    }
    all.sort_by_key(|stored| (stored.comment.path.clone(), stored.comment.line));

    let has_message = all.iter().any(|stored| stored.message.is_some());
    let state = has_message.then(|| run.state()).transpose()?;
    let describe = |stored: Stored| {
        let mut described = json!(stored.comment);
        if let Some((message, state)) = stored.message.zip(state.as_ref()) {
            described["sent"] = message.describe_if_unread(state)?;
        }
        Some(described)
    };
    Ok(all.into_iter().filter_map(describe).collect())
}

impl SentMessage {
    fn describe_if_unread(&self, state: &State) -> Option<Json> {
        let node = &state[state.find_including_retired(&self.to)?];
        let mut unread = node.history.mailbox.unread();
        unread.find(|message| digest(message.text.as_bytes()) == self.digest)?;
        let may_be_read = state.status == RunStatus::Running
            && !node.phase.is_settled()
            && node.round.failure.is_none();
        Some(json!({ "to": self.to, "may_be_read": may_be_read }))
    }
}
