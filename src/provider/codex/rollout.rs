//! Counts turns in the file that Codex keeps of a conversation, which it calls a rollout.
//!
//! The events that Codex prints do not show which calls belong to one reply. In the rollout, all
//! calls of a reply come before the first of their results.

use crate::disk::paths_in;
use crate::provider::stream::Lines;
use crate::provider::turn_counter::TurnCounter;
use rustix::fs::{Mode, OFlags};
use serde::Deserialize;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Each rollout is in a folder for its year, its month and its day.
const DEPTH: usize = 3;
const MAX_READ: u64 = 64 << 20;

pub struct Rollout {
    sessions: PathBuf,
    file: Option<File>,
    lines: Lines,
    counter: TurnCounter,
}

#[derive(Deserialize)]
struct Record {
    payload: Payload,
}

#[derive(Deserialize)]
struct Payload {
    #[serde(rename = "type")]
    kind: String,
}

impl Rollout {
    pub fn new(codex_home: &Path) -> Self {
        Self {
            sessions: codex_home.join("sessions"),
            file: None,
            lines: Lines::default(),
            counter: TurnCounter::default(),
        }
    }

    /// How many replies to the latest brief have called a tool. `None` if there is no file to read.
    pub fn turns(&mut self, thread: &str) -> Option<u32> {
        if self.file.is_none() {
            let path = find(&self.sessions, &format!("-{thread}.jsonl"), DEPTH)?;
            // A sandboxed agent could have put a pipe or a link in the file's place.
            let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
            self.file = Some(rustix::fs::open(path, flags, Mode::empty()).ok()?.into());
        }
        let mut added = Vec::new();
        let file = self.file.as_ref()?;
        file.take(MAX_READ).read_to_end(&mut added).ok()?;
        for line in self.lines.push(&added) {
            let Ok(Record { payload }) = serde_json::from_slice(&line) else {
                continue;
            };
            match payload.kind.as_str() {
                "task_started" => self.counter = TurnCounter::default(),
                kind if kind.ends_with("_call") => self.counter.begin_call(),
                kind if kind.ends_with("_output") => self.counter.end_call(),
                _ => {}
            }
        }
        Some(self.counter.turns())
    }
}

/// Looks for a file whose path ends with `ending`, in the latest folders first.
fn find(folder: &Path, ending: &str, depth: usize) -> Option<PathBuf> {
    let mut paths = paths_in(folder);
    paths.sort();
    paths.into_iter().rev().find_map(|path| match depth {
        0 => path.to_string_lossy().ends_with(ending).then_some(path),
        _ => find(&path, ending, depth - 1),
    })
}
