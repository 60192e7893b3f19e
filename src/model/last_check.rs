use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// What the last check must know to say why the landed tree fails, and whose doing that is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LastCheck {
    /// The labels of checks that failed before the run too, and whose miss a person has kept.
    pub excused: Vec<String>,
    pub has_failed_before: bool,
    pub differences: Differences,
    /// The checkout's ignored files that the checks did not have when they passed.
    pub lacked: Vec<String>,
}

/// The paths at which the checkout differs from what the checks passed on, by who changed them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Differences {
    pub user: BTreeSet<String>,
    /// Changed while a reader was at work that could have done it.
    pub reader: BTreeSet<String>,
    pub run: BTreeSet<String>,
    /// Changed while a command ran, whose changes are not measured.
    pub command: BTreeSet<String>,
}
