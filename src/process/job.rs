//! A job: what is run, under which limits, and how it ends.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A program to run, with its arguments, folder and variables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Job {
    pub program: String,
    pub args: Vec<String>,
    pub dir: PathBuf,
    /// These variables are added to flow's own environment.
    pub env: Vec<(String, String)>,
}

/// How the environment of several jobs differs from flow's own. A job's `env` comes on top of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Environment {
    pub set: Vec<(String, String)>,
    pub unset: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub timeout: Option<Duration>,
    /// The longest that the job may print nothing.
    pub silence: Option<Duration>,
}

impl Limits {
    pub fn timeout(timeout: Option<Duration>) -> Self {
        let silence = None;
        Self { timeout, silence }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stream {
    Out,
    Err,
}

/// What the reader of a job's output wants next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    More,
    /// The job has printed all that is needed. It is stopped unless it exits soon.
    Finished,
    Stop,
}

/// How a job ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// The reader of the job's output asked for it to be stopped.
    Stopped,
    Cancelled,
    /// The job ran out of time. `quiet` is how long it had printed nothing by then.
    TimedOut {
        after: Duration,
        quiet: Duration,
    },
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with status {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
            Self::Stopped | Self::Cancelled => write!(f, "was stopped"),
            Self::TimedOut { after, .. } => {
                let rounded = Duration::from_millis(
                    u64::try_from(after.as_millis() / 100 * 100).unwrap_or(u64::MAX),
                );
                write!(f, "timed out after {}", humantime::format_duration(rounded))
            }
        }
    }
}

/// Puts each job of a launcher inside another program, as a sandbox does.
pub trait Wrapper {
    fn wrap(&self, job: Job, environment: &Environment) -> io::Result<(Job, Environment)>;

    /// Lets later jobs use a folder that flow has made for them.
    fn admit(&self, folder: &Path);
}
