use crate::model::Outcome;
use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub struct AttemptRecord {
    pub started: Timestamp,
    pub ended: Option<(Timestamp, Outcome)>,
}
