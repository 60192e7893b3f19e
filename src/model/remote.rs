pub const DEFAULT_QUEUE: &str = "flow";

/// What a run knows of an attempt that it has sent to a worker.
#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    /// Its id in Temporal.
    pub activity: String,
    pub worker: Option<String>,
    /// Whether the run has yet to hear how it ended. It goes on if the run's process dies.
    pub is_open: bool,
    /// How many events of its result are in the journal.
    pub collected: usize,
}
