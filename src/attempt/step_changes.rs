use crate::model::{Change, Delta, Measure, Request, net};
use std::collections::BTreeSet;

/// What a step has changed, in this attempt and in earlier ones. An attempt cannot read the run's
/// state, so it keeps this copy of what its events tell the journal.
pub struct StepChanges<'a> {
    request: &'a Request,
    /// What this attempt has changed directly in its destination, when it has no worktree of its
    /// own.
    pub in_place: Vec<Change>,
    /// All the work in the step's worktree that has yet to land. `patch` names the file that shows
    /// it.
    pub unlanded: Vec<Change>,
    pub patch: Option<String>,
    /// The ignored paths that were moved out of the step's worktree, because they will not land.
    pub aside: Vec<String>,
    /// The measures that have not yet been checked for violations, such as a change out of scope.
    pub unchecked_measures: Vec<Measure>,
}

impl<'a> StepChanges<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self {
            request,
            in_place: Vec::new(),
            unlanded: request.workspace.kept.clone(),
            patch: request.workspace.patch.clone(),
            aside: request.workspace.aside.clone(),
            unchecked_measures: request.history.offences.clone(),
        }
    }

    pub fn add_measure(&mut self, mut measure: Measure, is_in_own_worktree: bool) {
        let changes = std::mem::take(&mut measure.changes);
        if is_in_own_worktree {
            self.unlanded = changes;
            self.patch.clone_from(&measure.patch);
        } else {
            self.in_place.extend(changes);
        }
        self.aside.clone_from(&measure.aside);
        self.unchecked_measures.push(measure);
    }

    /// Adds what a criterion or an install has changed since the workspace was measured.
    pub fn amend(&mut self, changes: &[Change]) {
        if self.request.workspace.terms.workspace.is_own_worktree() {
            self.unlanded = net(self.unlanded.iter().chain(changes));
        } else {
            self.in_place.extend_from_slice(changes);
        }
    }

    /// Every path that the step has changed, whether that change has landed or not.
    pub fn paths(&self) -> BTreeSet<&str> {
        let changes = self.in_place.iter().chain(&self.unlanded);
        let own = changes.map(|change| &change.path);
        let delivered = self.request.history.delivered_paths.iter();
        delivered.chain(own).map(String::as_str).collect()
    }

    /// Like [`Self::paths`], but without those that the step has restored.
    pub fn changed_paths(&self) -> BTreeSet<&str> {
        let deltas = self.deltas();
        let left = net(deltas.iter().flat_map(|delta| &delta.changes));
        let left: BTreeSet<&str> = left.iter().map(|change| change.path.as_str()).collect();
        let own = self.in_place.iter().chain(&self.unlanded);
        let mut paths = self.paths();
        for change in own.filter(|change| !left.contains(change.path.as_str())) {
            paths.remove(change.path.as_str());
        }
        paths
    }

    /// The step's changes from earlier attempts, oldest first, followed by those of this attempt.
    pub fn deltas(&self) -> Vec<Delta> {
        let own = Delta {
            step: self.request.workspace.step.clone(),
            repo: self.request.workspace.terms.repo.clone(),
            changes: [&self.in_place[..], &self.unlanded].concat(),
        };
        let earlier = self.request.history.step_changes.iter().cloned();
        earlier.chain([own]).collect()
    }
}
