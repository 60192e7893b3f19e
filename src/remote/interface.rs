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
    /// What is left of the run's limits.
    pub budget: Option<f64>,
    pub time: Option<Duration>,
    /// Set if an earlier process has sent it, and did not hear how it ended.
    pub uncollected: Option<Remote>,
    /// How many of the step's attempts on workers have been cut short.
    pub interruptions: usize,
}

pub struct WorkerOptions {
    pub queue: String,
    pub slots: usize,
    /// Has a folder for each repo, with the ignored files that its worktrees need.
    pub files: Option<PathBuf>,
    pub sandbox: Option<Sandbox>,
    /// The user's own, with no project's.
    pub config: Config,
    /// Whether the machine has the memory for another attempt, beside so many.
    pub has_room: Box<dyn Fn(usize) -> bool>,
    /// Gets a line on each thing that happens.
    pub tell: fn(&str),
}
