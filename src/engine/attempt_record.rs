use crate::model::{Change, Outcome, Remote, Verdict};
use jiff::{SignedDuration, Timestamp};
use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub struct AttemptRecord {
    pub started: Timestamp,
    pub ended: Option<(Timestamp, Outcome)>,
    /// How much of the time since it has started was no work.
    pub(super) idle: SignedDuration,
    pub verdicts: Vec<Verdict>,
    /// With its judges'. `None` until a provider reports one.
    pub cost: Option<f64>,
    /// What it has changed, from where the attempt before it left off.
    pub changes: Vec<Change>,
    pub remote: Option<Box<Remote>>,
}

impl AttemptRecord {
    /// Its working time, up to `now` if it has not ended.
    pub fn worked_by(&self, now: Timestamp) -> Duration {
        let end = self.ended.as_ref().map_or(now, |(at, _)| *at);
        let worked = end.duration_since(self.started).saturating_sub(self.idle);
        worked.try_into().unwrap_or_default()
    }

    pub(super) fn new(started: Timestamp) -> Self {
        Self {
            started,
            ended: None,
            idle: SignedDuration::ZERO,
            verdicts: Vec::new(),
            cost: None,
            changes: Vec::new(),
            remote: None,
        }
    }
}
