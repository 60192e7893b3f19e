//! Runs a program that talks to a forge, and takes what it prints.

use crate::process::{Exit, Job, Launcher, Limits, Next, Stream};
use crate::text::{excerpt, printable};
use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

const MAX_OUTPUT: usize = 16 << 20;
const LIMITS: Limits = Limits {
    timeout: Some(Duration::from_secs(120)),
    silence: None,
};

const MAX_DOWNLOAD: u64 = 1 << 30;
const DOWNLOAD_LIMITS: Limits = Limits {
    timeout: Some(Duration::from_secs(600)),
    silence: Some(Duration::from_secs(120)),
};

/// A program that has ended, and all that it has printed.
pub struct Ended {
    pub exit: Exit,
    pub out: Vec<u8>,
    pub err: Vec<u8>,
}

/// `what` names the job in an error.
pub async fn run(launcher: &Launcher, what: &str, job: Job, input: &[u8]) -> Result<Ended> {
    let mut out = Vec::new();
    let mut err = Vec::new();
    let read = |stream, bytes: &[u8]| {
        match stream {
            Stream::Out => out.extend_from_slice(bytes),
            Stream::Err => err.extend_from_slice(bytes),
        }
        let is_full = out.len() + err.len() > MAX_OUTPUT;
        Ok(if is_full { Next::Stop } else { Next::More })
    };
    let ended = launcher.run(job, input, LIMITS, read).await;
    let exit = ended.with_context(|| format!("cannot run {what}"))?;
    let limit = ByteSize(MAX_OUTPUT as u64);
    ensure!(exit != Exit::Stopped, "{what} printed more than {limit}");
    Ok(Ended { exit, out, err })
}

/// Gives what a job prints, if it succeeds.
pub async fn output(launcher: &Launcher, what: &str, job: Job, input: &[u8]) -> Result<Vec<u8>> {
    let Ended { exit, out, err } = run(launcher, what, job, input).await?;
    if exit == Exit::Code(0) {
        return Ok(out);
    }
    // A forge gives its reasons in the body of its response.
    bail!(failure(&format!("{what} {exit}"), &[err, out].join(&b'\n')))
}

/// Streams what a job prints into `file`, so that its size costs no memory. It keeps the first GiB.
pub async fn download(launcher: &Launcher, what: &str, job: Job, file: &Path) -> Result<()> {
    let mut file =
        File::create(file).with_context(|| format!("cannot write {}", file.display()))?;
    let mut size = 0;
    let mut err = Vec::new();
    let read = |stream, bytes: &[u8]| {
        match stream {
            Stream::Out => file.write_all(bytes)?,
            Stream::Err if err.len() < MAX_OUTPUT => err.extend_from_slice(bytes),
            Stream::Err => {}
        }
        size += bytes.len() as u64;
        Ok(if size > MAX_DOWNLOAD {
            Next::Stop
        } else {
            Next::More
        })
    };
    let ended = launcher.run(job, &[], DOWNLOAD_LIMITS, read).await;
    match ended.with_context(|| format!("cannot run {what}"))? {
        Exit::Code(0) | Exit::Stopped => Ok(()),
        exit => bail!(failure(&format!("{what} {exit}"), &err)),
    }
}

/// Words a failure, with the start of what the program has `said`.
pub fn failure(what: &str, said: &[u8]) -> String {
    match printable(&excerpt(&String::from_utf8_lossy(said), 1000)) {
        said if said.is_empty() => what.into(),
        said => format!("{what}: {said}"),
    }
}

/// Reads the JSON values that follow one another in `output`.
pub fn values<T: DeserializeOwned>(what: &str, output: &[u8]) -> Result<Vec<T>> {
    let text = String::from_utf8_lossy(output);
    let values = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let values: Result<_, _> = values.into_iter().collect();
    values.with_context(|| format!("{what} did not print the JSON that flow needs"))
}

pub fn value<T: DeserializeOwned>(what: &str, output: &[u8]) -> Result<T> {
    let first = values(what, output)?.into_iter().next();
    first.with_context(|| format!("{what} printed nothing"))
}
