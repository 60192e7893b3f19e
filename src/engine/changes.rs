//! What steps, and the run as a whole, have changed.

use super::{State, Step};
use crate::model::{Change, Delta, Kind};
use std::collections::{BTreeSet, HashSet};

impl State {
    /// The paths that a step and the steps inside it have changed, landed or not.
    pub fn changed(&self, step: Step) -> BTreeSet<&str> {
        let mut paths = self.delivered(step);
        paths.extend(
            self[step]
                .detail()
                .kept
                .iter()
                .map(|change| change.path.as_str()),
        );
        paths
    }

    /// Those of them that were changed in place, or have landed.
    pub fn delivered(&self, step: Step) -> BTreeSet<&str> {
        let node = &self[step];
        let own = node.detail().delivered.iter().map(String::as_str);
        if node.spec.kind == Kind::Playbook && node.terms().scope().is_some() {
            return own.collect();
        }
        let members = self.members(step).into_iter();
        let delivering = members.filter(|&child| self[child].detail().kept.is_empty());
        delivering
            .flat_map(|child| self.changed(child))
            .chain(own)
            .collect()
    }

    /// Every path that the run has changed in a user's tree. Another repo's begin with its name.
    pub fn changed_paths(&self) -> BTreeSet<String> {
        let deltas = self.ledger.iter();
        deltas
            .flat_map(|delta| delta.changes.iter().map(|change| delta.shown(&change.path)))
            .collect()
    }

    /// The changes of a step and of the steps inside it, less its own that have not landed.
    pub fn earlier_deltas(&self, step: Step) -> Vec<Delta> {
        let steps = self.with_descendants(vec![step]);
        let ids: HashSet<&str> = steps.iter().map(|&step| self[step].id()).collect();
        let gathered = self
            .ancestors(step)
            .flat_map(|group| &self[group].detail().gathered);
        let delivered = self
            .ledger
            .iter()
            .chain(gathered)
            .filter(|delta| ids.contains(delta.step.as_str()));
        let inside = steps
            .iter()
            .skip(1)
            .filter(|&&inner| !self.is_rival_within(inner, step))
            .map(|&inner| self[inner].unlanded_delta());
        delivered.cloned().chain(inside).collect()
    }

    /// Whether `inner` belongs to an entrant inside `step` that is not its contest's winner.
    fn is_rival_within(&self, inner: Step, step: Step) -> bool {
        let around = std::iter::once(inner).chain(self.ancestors(inner));
        around.take_while(|&level| level != step).any(|level| {
            let contest = self.contest_of(level);
            contest.is_some_and(|contest| self.winner(contest) != Some(level))
        })
    }

    /// What the run has changed in the checkout of a step's repo, oldest first.
    pub fn checkout_changes(&self, step: Step) -> Vec<Change> {
        let in_place = self
            .ancestors(step)
            .filter(|&group| !self[group].terms().isolated);
        let gathered = in_place.flat_map(|group| &self[group].detail().gathered);
        let deltas = self
            .ledger
            .iter()
            .chain(gathered)
            .filter(|delta| delta.repo == self[step].terms().repo);
        deltas.flat_map(|delta| delta.changes.clone()).collect()
    }
}
