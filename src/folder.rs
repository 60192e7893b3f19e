//! Reads and writes the files of one run's folder, except for the journal.

use crate::disk::refuse_links;
use crate::model::{Answer, Change, Delta, JOURNAL, MAX_ANSWER, RepoId, SCRATCH, net, runs_folder};
use crate::workspace::{Blobs, patch};
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use sha1::{Digest, Sha1};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub dir: PathBuf,
}

impl RunFolder {
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Lists the run's logs, each as `logs/NAME`.
    pub fn logs(&self) -> BTreeSet<String> {
        self.files_in("logs")
    }

    /// Lists the files of a subfolder, each as `FOLDER/NAME`.
    pub fn files_in(&self, folder: &str) -> BTreeSet<String> {
        let entries = fs::read_dir(self.path(folder))
            .into_iter()
            .flatten()
            .flatten();
        entries
            .map(|entry| format!("{folder}/{}", entry.file_name().display()))
            .collect()
    }

    pub fn blobs(&self) -> Blobs {
        Blobs(self.path("blobs"))
    }

    /// Gives the text from which the mark of the run's processes is made.
    pub fn owner(&self) -> String {
        self.dir.to_string_lossy().into_owned()
    }

    /// Gives the folder for files that are only needed while a step is at work or lands.
    pub fn scratch(&self) -> PathBuf {
        self.path(SCRATCH)
    }

    /// Replaces a file at once, so that no reader sees half of it.
    pub fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        self.replace(name, content, false)
    }

    /// Gives the file that notes which locks the run's git may hold in one of the user's repos.
    pub fn lock_note(&self) -> crate::workspace::LockNote {
        crate::workspace::LockNote(self.path("git-locks.json"))
    }

    /// Works like `write`, and the file survives a power cut.
    pub fn write_synced(&self, name: &str, content: &[u8]) -> Result<()> {
        self.replace(name, content, true)
    }

    /// Makes the folder that a file of the run's goes in. It never makes the run's own folder again,
    /// since that is only missing when the project has been moved.
    pub fn make_parent<'a>(&self, file: &'a Path) -> std::io::Result<&'a Path> {
        let folder = file.parent().unwrap_or(file);
        self.dir.metadata()?;
        fs::create_dir_all(folder)?;
        Ok(folder)
    }

    /// Fails if the run's folder has moved since this process opened it.
    pub fn check_in_place(&self) -> Result<()> {
        ensure!(
            self.path(JOURNAL).exists(),
            "the run's folder {} is gone; if you have moved the project, run `flow resume {}` there",
            self.dir.display(),
            self.dir.file_name().unwrap_or_default().display()
        );
        Ok(())
    }

    fn replace(&self, name: &str, content: &[u8], synced: bool) -> Result<()> {
        let path = self.path(name);
        let write = || {
            let folder = self.make_parent(&path)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.as_file_mut().write_all(content)?;
            if synced {
                file.as_file().sync_data()?;
            }
            file.persist(&path)?;
            if synced {
                File::open(folder)?.sync_all()
            } else {
                Ok(())
            }
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Refuses a name or a link that leads out of the folder, in which an agent may have written.
    fn open(&self, name: &str) -> std::io::Result<File> {
        let path = self.path(name).canonicalize()?;
        if path.starts_with(self.dir.canonicalize()?) && path.is_file() {
            return File::open(path);
        }
        Err(std::io::Error::other("it is no file of the run's folder"))
    }

    /// Reads the whole file of an answer, and fails if it is over the limit.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.path(name);
        let mut bytes = Vec::new();
        self.open(name)
            .and_then(|file| file.take(MAX_ANSWER as u64 + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            bytes.len() <= MAX_ANSWER,
            "{} is over the limit of {} for an answer",
            path.display(),
            bytesize::ByteSize(MAX_ANSWER as u64)
        );
        Ok(bytes)
    }

    /// Reads an answer as text, and cuts it at the limit.
    pub fn text(&self, answer: Option<&Answer>) -> Result<String> {
        let Some(answer) = answer.filter(|answer| answer.bytes > 0) else {
            return Ok(String::new());
        };
        let path = self.path(&answer.file);
        let mut bytes = Vec::new();
        self.open(&answer.file)
            .and_then(|file| file.take(MAX_ANSWER as u64).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let mut text = String::from_utf8_lossy(&bytes).into_owned();
        if answer.bytes > MAX_ANSWER as u64 {
            text += &format!(
                "\n[cut at {}: the whole is in {}]",
                bytesize::ByteSize(MAX_ANSWER as u64),
                path.display()
            );
        }
        Ok(text)
    }

    /// Reads the end of a log. The text is empty if nothing was written to the log.
    pub fn tail(&self, name: &str, limit: u64) -> String {
        let start = self.size(name).saturating_sub(limit);
        let bytes = self.piece(name, start, limit).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        match start {
            0 => text.into_owned(),
            // The cut may have gone through a character.
            _ => format!("…{}", text.trim_start_matches(char::REPLACEMENT_CHARACTER)),
        }
    }

    /// Reads up to `limit` bytes of a file from `start` on.
    pub fn piece(&self, name: &str, start: u64, limit: u64) -> std::io::Result<Vec<u8>> {
        let mut file = self.open(name)?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        file.take(limit).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Gives a file's size, or zero if there is no such file.
    pub fn size(&self, name: &str) -> u64 {
        let file = self.open(name).and_then(|file| file.metadata());
        file.map_or(0, |file| file.len())
    }

    /// Gives the net changes as one patch. Another repo's paths begin with that repo's name.
    pub fn diff<'a>(&self, deltas: impl Iterator<Item = &'a Delta>) -> Result<Vec<u8>> {
        let mut repos: IndexMap<&RepoId, Vec<&Change>> = IndexMap::new();
        for delta in deltas {
            let changes = repos.entry(&delta.repo).or_default();
            changes.extend(&delta.changes);
        }
        let mut diff = Vec::new();
        for (repo, changes) in repos {
            let prefix = repo
                .name()
                .map(|name| format!("{name}/"))
                .unwrap_or_default();
            diff.extend(patch(&self.blobs(), &net(changes), &prefix)?);
        }
        Ok(diff)
    }

    pub fn write_patch(&self, name: &str, changes: &[Change]) -> Result<()> {
        self.write(name, &patch(&self.blobs(), changes, "")?)
    }
}

/// Gives the SHA-1 of `content` in hexadecimal.
pub fn digest(content: &[u8]) -> String {
    crate::text::hex(&Sha1::digest(content))
}

/// Makes the folder of runs in the project at `root`, with a rule that hides it from git.
pub fn ignore_runs(root: &Path) -> Result<()> {
    let runs = runs_folder(root);
    let rule = runs.join(".gitignore");
    refuse_links(root, &rule)?;
    if rule.metadata().is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    fs::create_dir_all(runs)
        .and_then(|()| fs::write(&rule, "*\n"))
        .with_context(|| format!("cannot write {}", rule.display()))
}
