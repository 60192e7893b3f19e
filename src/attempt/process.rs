//! Runs one command, with its output in a log.

use super::log::Log;
use crate::process::{Exit, Job, Launcher, Limits, Next, Stream};
use anyhow::{Result, anyhow};
use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

pub fn shell_job(code: &str, dir: &Path, env: Vec<(String, String)>) -> Job {
    Job {
        program: "/bin/sh".into(),
        args: vec!["-c".into(), "--".into(), code.into(), "sh".into()],
        dir: dir.into(),
        env,
    }
}

/// Both streams go to `log`, and standard output also to `answer`.
pub async fn execute(
    launcher: &Launcher,
    job: Job,
    timeout: Option<Duration>,
    log: &mut Log,
    mut answer: Option<&mut Log>,
) -> Result<Exit> {
    let program = job.program.clone();
    let limits = Limits {
        timeout,
        silence: None,
    };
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
