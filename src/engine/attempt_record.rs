use crate::model::{Change, Outcome, Remote, Verdict};
use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct AttemptRecord {
    pub started: Timestamp,
    pub ended: Option<(Timestamp, Outcome)>,
    pub verdicts: Vec<Verdict>,
    /// With its judges'. `None` until a provider reports one.
    pub cost: Option<f64>,
    /// What it has changed, from where the attempt before it left off.
    pub changes: Vec<Change>,
    pub remote: Option<Box<Remote>>,
}

impl AttemptRecord {
    pub(super) fn new(started: Timestamp) -> Self {
        Self {
            started,
            ended: None,
            verdicts: Vec::new(),
            cost: None,
            changes: Vec::new(),
            remote: None,
        }
    }
}
