//! The verdicts of an attempt, and the baseline that failed checks are compared with.

use crate::attempt::log::missing_files_hint;
use crate::model::{DecidedBy, Failure, RepoId, Ruling, Verdict};
use crate::text::{excerpt, some_of};
use std::collections::HashMap;
use tokio::sync::Mutex;

/// The verdicts of one attempt, in the order of its criteria.
#[derive(Default)]
pub struct Verdicts(pub Vec<Verdict>);

impl Verdicts {
    pub fn add_miss(&mut self, criterion: &str, evidence: String, log: Option<String>) {
        self.0.push(Verdict {
            log,
            ..Verdict::new(criterion, DecidedBy::Rule, Ruling::Failed, evidence)
        });
    }

    /// The number in the name of the next criterion's log.
    pub fn next_number(&self) -> usize {
        self.0.len() + 1
    }

    fn misses(&self) -> impl Iterator<Item = &Verdict> {
        self.0
            .iter()
            .filter(|verdict| verdict.result == Ruling::Failed)
    }

    pub fn has_miss(&self) -> bool {
        self.misses().next().is_some()
    }

    /// Whether there is a miss other than a check that also fails without the run's changes.
    pub fn has_new_miss(&self) -> bool {
        self.misses().any(|verdict| !verdict.preexisting)
    }

    /// Sums up the misses as the attempt's failure.
    pub fn failure(&self) -> Failure {
        let reasons = self.misses().map(|verdict| {
            let criterion = excerpt(&verdict.criterion, 120);
            format!("{criterion} ({})", excerpt(&verdict.evidence, 400))
        });
        // The log of a check that the work broke is more useful than that of one that failed
        // before.
        let logged = self.misses().filter(|verdict| verdict.log.is_some());
        let telling = logged.min_by_key(|verdict| verdict.preexisting);
        Failure::new(format!("not met: {}", some_of(reasons)))
            .with_log(telling.and_then(|verdict| verdict.log.clone()))
    }
}

/// The baseline of each repo. An attempt holds the lock while it works one out, so that no other
/// attempt repeats that work.
pub type Baselines = Mutex<HashMap<RepoId, Baseline>>;

/// How the project's checks fare without the run's changes.
#[derive(Clone, Default)]
pub struct Baseline {
    /// Whether each check fails, in the project's order. Later checks may not have been tried.
    pub fails: Vec<bool>,
    /// The checkout's ignored files that were missing from the worktree in which the checks ran.
    pub missing_files: Vec<String>,
}

impl Baseline {
    /// Adds to a failed check's verdict whether the check also fails without the run's changes.
    /// Returns false, and adds nothing, if the check at `position` has not been tried.
    pub fn compare(&self, position: usize, verdict: &mut Verdict) -> bool {
        let Some(&fails) = self.fails.get(position) else {
            return false;
        };
        verdict.preexisting = fails;
        if fails {
            verdict.evidence += ", and it fails without the run's changes too";
            verdict.evidence += &missing_files_hint(&self.missing_files);
        } else {
            verdict.evidence += ", though it passes without the run's changes";
        }
        true
    }
}
