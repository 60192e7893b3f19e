//! A log in the run's folder, and how a command is run with its output going there.

use crate::folder::RunFolder;
use crate::model::Answer;
use crate::process::{Exit, Job, Launcher, Limits, Next, Stream};
use crate::text::some_of;
use anyhow::{Result, anyhow};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A file in the run's folder that only exists once something is written to it.
pub struct Log {
    /// The file's path relative to the run's folder.
    pub name: String,
    pub path: PathBuf,
    folder: RunFolder,
    file: Option<File>,
    bytes: u64,
}

impl Log {
    pub fn new(folder: &RunFolder, name: String) -> Self {
        Self {
            folder: folder.clone(),
            path: folder.path(&name),
            name,
            file: None,
            bytes: 0,
        }
    }

    /// Opens the log empty, by deleting what an earlier try has left in it.
    pub fn afresh(folder: &RunFolder, name: String) -> Self {
        let log = Self::new(folder, name);
        // Usually there is no such file. If the folder forbids deleting, the next write reports
        // that.
        _ = fs::remove_file(&log.path);
        log
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => {
                self.folder.make_parent(&self.path)?;
                self.file
                    .insert(File::options().append(true).create(true).open(&self.path)?)
            }
        };
        self.bytes += bytes.len() as u64;
        file.write_all(bytes)
    }

    /// The log's name, unless nothing has been written and so there is no file to point to.
    pub fn name_if_used(&self) -> Option<String> {
        (self.bytes > 0).then(|| self.name.clone())
    }

    pub fn into_answer(self) -> Answer {
        Answer {
            file: self.name,
            bytes: self.bytes,
        }
    }
}

pub fn shell_job(code: &str, dir: &Path, env: Vec<(String, String)>) -> Job {
    Job {
        program: "/bin/sh".into(),
        args: vec!["-c".into(), "--".into(), code.into(), "sh".into()],
        dir: dir.into(),
        env,
    }
}

/// Runs a job. Both of its streams go to `log`, and its standard output also goes to `answer`.
pub async fn execute(
    launcher: &Launcher,
    job: Job,
    timeout: Option<Duration>,
    log: &mut Log,
    mut answer: Option<&mut Log>,
) -> Result<Exit> {
    let program = job.program.clone();
    let limits = Limits::timeout(timeout);
    let exit = launcher.run(job, &[], limits, |stream, bytes| {
        log.write(bytes)?;
        if let Some(answer) = answer.as_mut().filter(|_| stream == Stream::Out) {
            answer.write(bytes)?;
        }
        Ok(Next::More)
    });
    exit.await.map_err(|error| match error.kind() {
        ErrorKind::ArgumentListTooLong => anyhow!(
            "the command's values are more than the system passes; \
             pass `steps.ID.file` or `run.task_file`"
        ),
        _ => anyhow::Error::from(error).context(format!("cannot run `{program}`")),
    })
}

/// Advice to append to the message of a failed command, which may have needed the ignored files
/// that its worktree is `missing`. It is empty if none are missing.
pub fn missing_files_hint(missing: &[String]) -> String {
    if missing.is_empty() {
        return String::new();
    }
    format!(
        ", in a worktree that lacks the ignored {}. \
         If it needs them, name them in `link` or `copy` \
         under [workspace], or make them in `setup`",
        some_of(missing)
    )
}
