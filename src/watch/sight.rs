//! What a look has seen on the forge.

use crate::forge::{TrackedIssue, TrackedPull};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A pull request that changes at every look has its follow-up after so many.
const MOST_RESTLESS_LOOKS: u32 = 10;

/// Whatever could not be read is missing, and is left alone.
#[derive(Clone, Debug, Default)]
pub struct Sight {
    pub issues: BTreeMap<u64, IssueSight>,
    pub pulls: BTreeMap<u64, PullSight>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct IssueSight {
    pub issue: TrackedIssue,
    /// `None` if a person must pick one.
    pub playbook: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PullSight {
    pub pull: TrackedPull,
    pub branch: BranchSight,
    /// How many looks in a row have found something new.
    pub restless_looks: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BranchSight {
    pub head: String,
    pub base: String,
    /// The commits that the base lacks.
    pub commits: Vec<String>,
    pub has_conflict: bool,
}

impl PullSight {
    /// Counts this look, given what the one before has seen.
    pub fn follow(&mut self, before: Option<&Self>) {
        let is_same = |it: &Self| {
            it.pull.requests == self.pull.requests
                && it.pull.failures == self.pull.failures
                && it.branch.head == self.branch.head
                && it.branch.has_conflict == self.branch.has_conflict
        };
        self.restless_looks = match before {
            Some(before) if is_same(before) => 0,
            _ => before.map_or(0, |it| it.restless_looks).saturating_add(1),
        };
    }

    pub fn is_quiet(&self) -> bool {
        !(1..MOST_RESTLESS_LOOKS).contains(&self.restless_looks)
    }
}
