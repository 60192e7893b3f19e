use std::collections::BTreeSet;

/// Which of the names that are costly to provide a step's templates read.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    pub steps: BTreeSet<String>,
    /// Whether `steps` is used as a whole.
    pub every_step: bool,
    pub diff: bool,
    pub task_file: bool,
    pub repos: bool,
    /// Whether `run.repos` is read, which has no paths in it.
    pub repo_results: bool,
    pub roles: bool,
    /// Whether any of the fields of `run` that sum up every answer is read.
    pub account: bool,
}
