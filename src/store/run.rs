//! One run's folder.

use crate::engine::{Answer, Header, RunStatus, State, Step};
use crate::provider::MAX_ANSWER;
use crate::workspace::worktree::Pool;
use crate::workspace::{Blobs, remove_all};
use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

pub(super) const JOURNAL: &str = "journal.jsonl";
pub(super) const LOCK: &str = "lock";
pub(super) const SOCKET: &str = "control";
pub const TASK: &str = "task.txt";
pub const RUN_DIFF: &str = "run.diff";
pub const UNDONE_PATCH: &str = "patches/undone.patch";
pub const SUMMARY: &str = "summary.txt";
const REPORT: &str = "report.md";
const SCRATCH: &str = "snapshots";
const FOLDERS: [&str; 4] = ["logs", "patches", "blobs", SCRATCH];

/// Leaves room for an attempt's number and an extension in a name of 255 bytes.
const MAX_STEM: usize = 160;

#[derive(Clone, Debug)]
pub struct Run {
    pub id: String,
    pub dir: PathBuf,
}

/// Whether flow needs this name for itself in a run's folder.
pub fn is_reserved(name: &str) -> bool {
    let name = name.to_lowercase();
    [JOURNAL, LOCK, SOCKET, TASK, RUN_DIFF, SUMMARY, REPORT].iter().chain(&FOLDERS).any(|&own| own == name)
        || (name.starts_with("playbook") && name.ends_with(".json"))
}

/// A step's id as part of a file's name. `number` tells apart those that lose something on the way.
pub fn file_stem(id: &str, number: usize) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-[]/".contains(c);
    let stem: String = id
        .chars()
        .map(|c| {
            if c == '/' {
                '.'
            } else if is_plain(c) {
                c
            } else {
                '_'
            }
        })
        .collect();
    if stem.len() <= MAX_STEM && id.chars().all(is_plain) {
        return stem;
    }
    format!("{}~{number}", &stem[..stem.floor_char_boundary(MAX_STEM)])
}

/// The name of one of an attempt's files, from the run's folder.
pub fn log_name(id: &str, step: Step, attempt: u32, part: &str) -> String {
    format!("logs/{}.{attempt}.{part}", file_stem(id, step.number()))
}

/// The folder for the ignored files that a step has made in a worktree, from the run's folder.
pub fn aside_name(id: &str, step: Step) -> String {
    format!("patches/{}.ignored", file_stem(id, step.number()))
}

/// The file with the answer of the agent or the judge whose log this is.
pub fn answer_beside(log: &str) -> String {
    format!("{}answer.md", log.strip_suffix("log").unwrap_or(log))
}

/// The logs among `files` whose names begin with an attempt's `prefix`, in the order of their
/// making, each with what it is: `setup`, nothing for the step's own, `check-1`, `judge-2`.
pub fn parts_of<'a>(prefix: &str, files: &'a BTreeSet<String>) -> Vec<(&'a str, &'a String)> {
    let own = files.range(prefix.to_owned()..).map_while(|name| Some((name.strip_prefix(prefix)?, name)));
    let mut parts: Vec<_> =
        own.filter_map(|(rest, name)| Some((rest.strip_suffix("log")?.trim_end_matches('.'), name))).collect();
    parts.sort_by_key(|(part, _)| {
        (*part != "setup", part.rsplit('-').next().and_then(|number| number.parse::<u32>().ok()))
    });
    parts
}

impl Run {
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// The names of all its logs, from its folder.
    pub fn logs(&self) -> BTreeSet<String> {
        let entries = fs::read_dir(self.path("logs")).into_iter().flatten().flatten();
        entries.map(|entry| format!("logs/{}", entry.file_name().display())).collect()
    }

    pub fn blobs(&self) -> Blobs {
        Blobs(self.path("blobs"))
    }

    /// Goes into the mark of the run's processes.
    pub fn owner(&self) -> String {
        self.dir.to_string_lossy().into_owned()
    }

    /// For what is only needed while a step is at work or lands.
    pub fn scratch(&self) -> PathBuf {
        self.path(SCRATCH)
    }

    /// Frees its worktrees for other runs, but for the `needed` ones.
    pub fn release_worktrees(&self, header: &Header, needed: &[PathBuf]) -> Result<()> {
        // With no cache folder there are no worktrees.
        let Ok(own) = self.own_worktrees() else { return Ok(()) };
        if !needed.iter().any(|worktree| worktree.starts_with(&own)) {
            remove_all(&own)?;
        }
        header.roots().try_for_each(|root| Pool::of(root)?.release(&self.dir, needed))
    }

    /// Where the first release put a run's worktrees. Two projects may have a run of the same id.
    pub fn own_worktrees(&self) -> Result<PathBuf> {
        use std::os::unix::fs::MetadataExt;
        let folder = self.dir.metadata()?;
        Ok(crate::project::cache_folder()?.join("worktrees").join(format!(
            "{}-{:x}-{:x}",
            self.id,
            folder.dev(),
            folder.ino()
        )))
    }

    /// The state as another process sees it.
    pub fn state(&self) -> Result<State> {
        super::Reader::new(self).current()
    }

    pub(super) fn settle(&self, state: &mut State, was_live: bool) {
        if state.status == RunStatus::Running && !was_live && !self.is_live() {
            state.abandon();
        }
    }

    /// Replaces a file at once, so that no reader sees half of it.
    pub fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        self.replace(name, content, false)
    }

    /// Like `write`, and it survives a power cut.
    pub fn write_synced(&self, name: &str, content: &[u8]) -> Result<()> {
        self.replace(name, content, true)
    }

    fn replace(&self, name: &str, content: &[u8], synced: bool) -> Result<()> {
        let path = self.path(name);
        let write = || {
            let folder = path.parent().unwrap_or(&self.dir);
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.as_file_mut().write_all(content)?;
            if synced {
                file.as_file().sync_data()?;
            }
            file.persist(&path)?;
            if synced { File::open(folder)?.sync_all() } else { Ok(()) }
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn save_report(&self, report: &str) -> Result<()> {
        self.write(REPORT, report.as_bytes())
    }

    /// Refuses a name or a link that leads out of the folder, in which an agent may have written.
    fn open(&self, name: &str) -> std::io::Result<File> {
        let path = self.path(name).canonicalize()?;
        if path.starts_with(self.dir.canonicalize()?) && path.is_file() {
            return File::open(path);
        }
        Err(std::io::Error::other("it is no file of the run's folder"))
    }

    /// What is kept of an answer as text.
    pub fn text(&self, answer: Option<&Answer>) -> Result<String> {
        let Some(answer) = answer.filter(|answer| answer.bytes > 0) else { return Ok(String::new()) };
        let (path, mut bytes) = (self.path(&answer.file), Vec::new());
        self.open(&answer.file)
            .and_then(|file| file.take(MAX_ANSWER as u64).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if answer.bytes > MAX_ANSWER as u64 {
            text +=
                &format!("\n[cut at {}: the whole is in {}]", bytesize::ByteSize(MAX_ANSWER as u64), path.display());
        }
        Ok(text)
    }

    /// The end of a log, which is empty if nothing was written to it.
    pub fn tail(&self, name: &str, limit: u64) -> String {
        let mut bytes = Vec::new();
        let start = self.open(name).and_then(|mut file| {
            let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(limit)))?;
            file.take(limit).read_to_end(&mut bytes).map(|_| start)
        });
        format!("{}{}", if start.unwrap_or(0) > 0 { "…" } else { "" }, String::from_utf8_lossy(&bytes))
    }
}
