//! The verdicts of an attempt.

use crate::model::{DecidedBy, Failure, FailureCause, Proof, Ruling, Verdict};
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

    /// Whether there is no miss but those that a person may overrule.
    pub fn may_be_kept(&self) -> bool {
        self.misses().all(Verdict::may_be_overruled)
    }

    /// The proof among the verdicts, with the agent's reasons.
    pub fn proof(&self) -> Option<&Proof> {
        self.0.iter().find_map(|verdict| verdict.proof.as_deref())
    }

    /// Sums up the misses as the attempt's failure.
    pub fn failure(&self) -> Failure {
        let reasons = self.misses().map(|verdict| {
            let criterion = excerpt(&verdict.criterion, 120);
            // What follows a paragraph is advice for the agent.
            let evidence = verdict.evidence.split("\n\n").next().unwrap_or_default();
            format!("{criterion} ({})", excerpt(evidence, 400))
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
