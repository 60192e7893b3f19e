//! The verdicts of an attempt.

use crate::model::{DecidedBy, Failure, FailureCause, Ruling, Verdict};
use crate::text::{excerpt, some_of};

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
        Failure {
            cause: (!self.has_new_miss()).then_some(FailureCause::FailedBefore),
            log: telling.and_then(|verdict| verdict.log.clone()),
            ..Failure::new(format!("not met: {}", some_of(reasons)))
        }
    }
}
