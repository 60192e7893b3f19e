use crate::model::{Change, Delta, Measure, Request, net};
use std::collections::BTreeSet;

/// What a step has changed, in this attempt and before it. The journal learns the same from events.
pub struct StepChanges<'a> {
    request: &'a Request,
    /// What this attempt has changed with no worktree of its own.
    pub in_place: Vec<Change>,
    /// All that the step has to land, and the patch that shows it.
    pub kept: Vec<Change>,
    pub patch: Option<String>,
    /// The ignored paths that have been taken out of its worktree.
    pub aside: Vec<String>,
    /// The measures whose conduct no verdict has answered yet.
    pub unanswered: Vec<Measure>,
}

impl<'a> StepChanges<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self {
            request,
            in_place: Vec::new(),
            kept: request.workspace.kept.clone(),
            patch: request.workspace.patch.clone(),
            aside: request.workspace.aside.clone(),
            unanswered: request.history.offences.clone(),
        }
    }

    pub fn add_measure(&mut self, mut measure: Measure, is_in_own_worktree: bool) {
        let changes = std::mem::take(&mut measure.changes);
        if is_in_own_worktree {
            self.kept = changes;
            self.patch.clone_from(&measure.patch);
        } else {
            self.in_place.extend(changes);
        }
        self.aside.clone_from(&measure.aside);
        self.unanswered.push(measure);
    }

    /// Adds what a criterion or an install has changed since the measure.
    pub fn amend(&mut self, changes: &[Change]) {
        if self.request.workspace.terms.isolated {
            self.kept = net(self.kept.iter().chain(changes));
        } else {
            self.in_place.extend_from_slice(changes);
        }
    }

    pub fn paths(&self) -> BTreeSet<&str> {
        let own = self
            .in_place
            .iter()
            .chain(&self.kept)
            .map(|change| &change.path);
        let delivered = self.request.history.delivered_paths.iter();
        delivered.chain(own).map(String::as_str).collect()
    }

    /// Oldest first.
    pub fn deltas(&self) -> Vec<Delta> {
        let own = Delta {
            step: self.request.workspace.step.clone(),
            repo: self.request.workspace.terms.repo.clone(),
            changes: [&self.in_place[..], &self.kept].concat(),
        };
        self.request
            .history
            .step_changes
            .iter()
            .cloned()
            .chain([own])
            .collect()
    }
}
