//! What a caller hands to this module. A build without the feature `temporal` has these types too.

use crate::attempt::{Control, Host, Sink};
use crate::config::Config;
use crate::model::{Remote, Request, Sandbox};
use std::path::PathBuf;
use std::time::Duration;

/// An attempt that a run wants a worker to carry out.
pub struct RemoteAttempt<'a> {
    pub request: &'a Request,
    /// The run's own machine.
    pub host: &'a Host,
    pub sink: &'a dyn Sink,
    pub control: Control,
    pub queue: String,
    /// How long a worker may be silent before it counts as lost.
    pub heartbeat_timeout: Duration,
    /// What is left of the run's time.
    pub time: Option<Duration>,
    /// This is set if an earlier process has sent the attempt, and did not hear how it ended.
    pub pending_remote_attempt: Option<Remote>,
    /// How many of the step's attempts on workers have been cut short.
    pub interruptions: usize,
}

pub struct WorkerOptions {
    pub queue: String,
    pub slots: usize,
    /// This holds a folder for each repo, with the ignored files that the repo's worktrees need.
    pub files: Option<PathBuf>,
    pub sandbox: Option<Sandbox>,
    /// The user's own configuration, without that of any project.
    pub config: Config,
    /// Says whether the machine has the memory for another attempt, given how many are at work.
    pub has_room: Box<dyn Fn(usize) -> bool>,
    /// This is called with a line of text for each thing that happens.
    pub tell: fn(&str),
}
