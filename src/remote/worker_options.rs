use crate::config::Config;
use crate::model::Sandbox;
use std::path::PathBuf;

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
