use crate::model::Question;
use jiff::Timestamp;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Phase {
    /// Its needs have not ended.
    #[default]
    Pending,
    /// Its `when` and its terms are to be worked out.
    Due,
    /// Waits for a slot, or for its turn in the tree.
    Queued,
    Running,
    Sleeping {
        until: Timestamp,
        quota: bool,
    },
    /// An entrant of a contest that has met its criteria, and waits for the pick.
    Finalist,
    /// Its work is accepted, and waits to land.
    Accepted,
    Asking(Box<Question>),
    /// Its children are at work.
    Open,
    /// Holds up its dependents until a person retries or skips it.
    Blocked,
    /// An instance whose miss goes back once its siblings have ended.
    Missed,
    Done,
    Skipped(String),
    /// Failed, and the run goes on.
    Tolerated,
    /// Dropped by a redo or a reload. A later expansion may bring it back.
    Retired,
}

impl Phase {
    /// Whether the step's dependents may go on.
    pub fn is_settled(&self) -> bool {
        matches!(
            self,
            Self::Missed | Self::Done | Self::Skipped(_) | Self::Tolerated | Self::Retired
        )
    }
}
