use crate::model::{DecidedBy, Failure, Ruling, Verdict};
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

    /// Whether some miss is not a check that fails without the run's changes too.
    pub fn has_new_miss(&self) -> bool {
        self.misses().any(|verdict| !verdict.preexisting)
    }

    pub fn failure(&self) -> Failure {
        let reasons = self.misses().map(|verdict| {
            format!(
                "{} ({})",
                excerpt(&verdict.criterion, 120),
                excerpt(&verdict.evidence, 400)
            )
        });
        // What the work has broken says more than what was broken already.
        let logged = self.misses().filter(|verdict| verdict.log.is_some());
        let telling = logged.min_by_key(|verdict| verdict.preexisting);
        Failure::new(format!("not met: {}", some_of(reasons)))
            .with_log(telling.and_then(|verdict| verdict.log.clone()))
    }
}
