use crate::model::Candidate;
use jiff::Timestamp;

/// One provider has taken a step over from another.
#[derive(Clone, Debug, PartialEq)]
pub struct Handover {
    pub from: Candidate,
    pub to: Candidate,
    /// Whether only the judging has been handed over.
    pub judge: bool,
    pub reason: String,
    /// When the quota of `from` lifts, if that was the reason.
    pub reset: Option<Timestamp>,
}
