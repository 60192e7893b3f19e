//! What a run as a whole has changed, and the rules that its steps have broken in doing so.

use super::{Graph, Step};
use crate::model::{Change, Delta, Measure, RepoId, net};
use std::collections::{BTreeMap, BTreeSet, HashSet};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunChanges {
    ledger: Vec<Delta>,
    suspected: Vec<(usize, Delta)>,
    violations: Vec<(Step, Measure)>,
    kept_flagged: Vec<Delta>,
    has_later_patch: bool,
    measure_count: u64,
}

impl RunChanges {
    /// What the run has changed in the user's trees or in its own, oldest first.
    pub fn ledger(&self) -> &[Delta] {
        &self.ledger
    }

    /// What readers seem to have changed, each with the length that the ledger had at the time.
    pub fn suspected(&self) -> &[(usize, Delta)] {
        &self.suspected
    }

    /// Each measure that found a change which the step was not allowed to make.
    pub fn violations(&self) -> &[(Step, Measure)] {
        &self.violations
    }

    /// Whether a patch that was saved after a crash holds versions of the user's files that may
    /// exist nowhere else.
    pub fn has_later_patch(&self) -> bool {
        self.has_later_patch
    }

    /// This goes up whenever a step's changes are measured, so a view knows when to look again.
    pub fn measure_count(&self) -> u64 {
        self.measure_count
    }

    /// Every path in the ledger. A path in another repo begins with that repo's name.
    pub fn paths(&self) -> BTreeSet<String> {
        let deltas = self.ledger.iter();
        deltas
            .flat_map(|delta| delta.changes.iter().map(|change| delta.shown(&change.path)))
            .collect()
    }

    /// The changes of a step and of the steps inside it in any round, except its own that have not
    /// landed.
    pub fn of_step(&self, graph: &Graph, step: Step) -> Vec<Delta> {
        let steps = graph.with_descendants(vec![step]);
        let is_inside = |delta: &&Delta| {
            let author = graph.find_including_retired(&delta.step);
            author.is_some_and(|author| graph.with_ancestors(author).any(|it| it == step))
        };
        let groups = graph.ancestors(step);
        let in_groups = groups.flat_map(|group| graph[group].round.group.inner_changes());
        let delivered = self.ledger.iter().chain(in_groups);
        let delivered = delivered.filter(is_inside);
        let unlanded = steps[1..]
            .iter()
            .filter(|&&inner| !graph.is_unpicked_within(inner, step))
            .map(|&inner| graph[inner].unlanded_delta());
        delivered.cloned().chain(unlanded).collect()
    }

    /// What the run has changed in the checkout of a step's repo, oldest first.
    pub fn in_checkout_of(&self, graph: &Graph, step: Step) -> Vec<Change> {
        let groups = graph.ancestors(step).map(|group| &graph[group]);
        let in_place = groups.filter(|group| group.terms().workspace.is_in_place());
        let in_groups = in_place.flat_map(|group| group.round.group.inner_changes());
        let deltas = self.ledger.iter().chain(in_groups);
        let deltas = deltas.filter(|delta| delta.repo == graph[step].terms().repo);
        deltas.flat_map(|delta| delta.changes.clone()).collect()
    }

    /// What lies in the worktrees of the `playbook` steps around a step, and has yet to land.
    pub fn in_worktrees_around(&self, graph: &Graph, step: Step) -> Vec<Change> {
        let mut groups: Vec<_> = graph.ancestors(step).map(|group| &graph[group]).collect();
        groups.retain(|group| group.terms().workspace.is_own_worktree());
        let held = groups.iter().rev().flat_map(|group| {
            let inner = group.round.group.inner_changes().iter();
            let inner = inner.flat_map(|delta| &delta.changes);
            group.round.work.unlanded.iter().chain(inner)
        });
        held.cloned().collect()
    }

    /// The flagged files in a repo that a person has kept, as they were at the time.
    pub fn kept_flagged(&self, repo: &RepoId) -> Vec<Change> {
        let deltas = self.kept_flagged.iter().filter(|it| it.repo == *repo);
        deltas.flat_map(|delta| delta.changes.clone()).collect()
    }

    /// A person has answered `keep`, which lets the files through that the step's verdicts flag.
    pub(super) fn keep_flagged(&mut self, graph: &Graph, step: Step) {
        let verdicts = graph[step].round.verdicts.iter();
        let flagged: HashSet<&String> = verdicts.flat_map(|verdict| &verdict.flagged).collect();
        let mut deltas = self.of_step(graph, step);
        deltas.push(graph[step].unlanded_delta());
        let mut changes = net(deltas.iter().flat_map(|delta| &delta.changes));
        changes.retain(|change| flagged.contains(&change.path));
        self.kept_flagged.push(graph[step].delta(changes));
    }

    pub(super) fn add(&mut self, delta: Delta) {
        self.ledger.push(delta);
    }

    /// Makes `changes` all that the ledger has for a repo, after a merge has changed the files under
    /// the run's work. Each stays with the last step that changed its path, if there is one.
    pub(super) fn restate(&mut self, repo: &RepoId, changes: &[Change]) {
        let mut left: BTreeMap<_, _> = changes.iter().map(|it| (&it.path, it)).collect();
        for delta in self.ledger.iter_mut().rev().filter(|it| it.repo == *repo) {
            let own = delta.changes.iter().filter_map(|it| left.remove(&it.path));
            delta.changes = own.cloned().collect();
        }
        self.ledger.push(Delta {
            step: String::new(),
            repo: repo.clone(),
            changes: left.into_values().cloned().collect(),
        });
    }

    pub(super) fn add_violation(&mut self, step: Step, measure: Measure) {
        self.violations.push((step, measure));
    }

    /// Takes in the parts of a measure that concern the user's files and are not the step's work.
    pub(super) fn note_suspected_changes(&mut self, graph: &Graph, step: Step, measure: &Measure) {
        self.has_later_patch |= measure.later_patch.is_some();
        if !measure.suspected.is_empty() {
            let delta = graph[step].delta(measure.suspected.clone());
            self.suspected.push((self.ledger.len(), delta));
        }
    }

    pub(super) fn count_measure(&mut self) {
        self.measure_count += 1;
    }
}
