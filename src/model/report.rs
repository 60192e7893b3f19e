use super::{Answer, Outcome, Verdict};
use serde::{Deserialize, Serialize};

/// How an attempt has ended. Its changes and its costs have gone out before, as events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub outcome: Outcome,
    pub answer: Option<Answer>,
    pub verdicts: Vec<Verdict>,
    /// Why no attempt can work on this machine for now, as when its disk is full.
    pub breakdown: Option<String>,
}

impl From<Outcome> for Report {
    fn from(outcome: Outcome) -> Self {
        Self {
            outcome,
            answer: None,
            verdicts: Vec::new(),
            breakdown: None,
        }
    }
}
