use super::Step;
use jiff::Timestamp;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// The steps in each phase that the scheduler looks at, so that it never walks them all.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Indexes {
    pub due: BTreeSet<Step>,
    pub unopened: BTreeSet<Step>,
    pub queued: BTreeSet<(Reverse<u32>, Step)>,
    pub sleeping: BTreeSet<(Timestamp, Step)>,
    pub accepted: BTreeSet<Step>,
    pub asking: BTreeSet<Step>,
    pub blocked: BTreeSet<Step>,
    /// Gates and commands that are next, and must wait while a last check is owed.
    pub reliant: BTreeSet<Step>,
    /// Steps with an attempt alive, also one that a redo has made pointless.
    pub live: BTreeSet<Step>,
    /// Steps that others may have to take turns with: running commands, and writers from their
    /// first attempt to their landing.
    pub holding: BTreeSet<Step>,
}
