use crate::attempt::hint::hint_of_lacks;
use crate::model::{RepoId, Verdict};
use std::collections::HashMap;
use tokio::sync::Mutex;

/// By repo. An attempt holds the lock while it finds one out, so that no other does it too.
pub type Baselines = Mutex<HashMap<RepoId, Baseline>>;

/// How the project's checks fare without the run's changes.
#[derive(Clone, Default)]
pub struct Baseline {
    /// Whether each of the first few fails.
    pub fails: Vec<bool>,
    /// The ignored files that they had to do without.
    pub lacks: Vec<String>,
}

impl Baseline {
    /// Adds to the evidence against the check at that position. Whether it has been tried.
    pub fn compare(&self, position: usize, verdict: &mut Verdict) -> bool {
        let Some(&fails) = self.fails.get(position) else {
            return false;
        };
        verdict.preexisting = fails;
        if fails {
            verdict.evidence += ", and it fails without the run's changes too";
            verdict.evidence += &hint_of_lacks(&self.lacks);
        } else {
            verdict.evidence += ", though it passes without the run's changes";
        }
        true
    }
}
