use std::collections::BTreeSet;

/// What a step's templates read that costs something to provide.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    pub steps: BTreeSet<String>,
    /// Whether `steps` is used as a whole.
    pub every_step: bool,
    pub diff: bool,
    pub task_file: bool,
    pub repos: bool,
    /// `run.repos`, which has no paths.
    pub repo_results: bool,
    pub roles: bool,
    /// The fields of `run` that sum up every answer.
    pub account: bool,
}
