//! A contest is a fan-out of which only one instance, the winner, counts. Its instances are called
//! entrants.

use crate::model::{Agent, Prose};
use serde::{Deserialize, Serialize};

/// How the winner is found among the entrants that have met their criteria.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pick {
    First,
    Smallest,
    Ask,
    Judge,
}

/// What the judge of a contest is given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Judging {
    pub agent: Agent,
    pub instructions: Prose,
    /// What makes an entry the best.
    pub standard: Prose,
    /// The entries, shuffled so that their order tells the judge nothing.
    pub entries: Vec<Entry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// The entrant's step, which the judge is not told.
    pub step: String,
    pub label: String,
    /// The file with a copy of the entrant's diff, or of its answer if it is no writer.
    pub file: String,
}
