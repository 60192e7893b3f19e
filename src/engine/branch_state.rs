use crate::model::{Failure, Fingerprint, Placement, PullRequest};
use jiff::Timestamp;
use std::collections::BTreeMap;

/// How the run's branch stands in one repo.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BranchState {
    /// The run's tree, while it has one.
    pub tree: Option<Placement>,
    /// The commit that the next one will follow.
    pub tip: String,
    /// The run's own, oldest first.
    pub commits: Vec<String>,
    /// By commit. An earlier release has recorded none.
    pub fingerprints: BTreeMap<String, Fingerprint>,
    /// When the work of the last one was over.
    pub committed_at: Option<Timestamp>,
    /// How much of the ledger they hold.
    pub(super) committed: usize,
    /// The commit of a push whose end is not known.
    pub pushing: Option<String>,
    /// The last commit that has reached the remote.
    pub pushed: Option<String>,
    pub pull_request: Option<PullRequest>,
    /// Whether that has the last commit, and tells of it.
    pub is_proposed: bool,
    /// Why the repo has been passed over since the run last went on.
    pub refusal: Option<Failure>,
}
