use crate::attempt::{Control, Host, Sink};
use crate::model::{Remote, Request};
use std::time::Duration;

/// An attempt that a run wants a worker to carry out.
pub struct Errand<'a> {
    pub request: &'a Request,
    /// The run's own machine.
    pub host: &'a Host,
    pub sink: &'a dyn Sink,
    pub control: Control,
    pub queue: String,
    /// How long a worker may be silent before it counts as lost.
    pub patience: Duration,
    /// What is left of the run's limits.
    pub budget: Option<f64>,
    pub time: Option<Duration>,
    /// Set if an earlier process has sent it, and did not hear how it ended.
    pub uncollected: Option<Remote>,
    /// How many of the step's attempts on workers have been cut short.
    pub interruptions: usize,
}
