//! When the project's checks must run once more, on the tree that the work has landed in.
//!
//! A last check is a step of flow's own, one for each repo. It is unsettled while it is due, so the
//! run cannot succeed without it, and its failure is put to a person like any other.

use super::{Destination, Graph, Phase, Step};
use crate::model::{Access, Kind, RepoId};
use std::collections::HashMap;

/// No step of a playbook can have this id.
pub const LAST_CHECK: &str = "last check";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LastChecks {
    steps: Vec<Step>,
    checked_by: HashMap<RepoId, Step>,
}

impl LastChecks {
    pub fn contains(&self, step: Step) -> bool {
        self.steps.contains(&step)
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.steps.iter().copied()
    }

    /// The step that was accepted on `checks` and was the last to change the repo. The last check
    /// repeats its checks.
    pub fn checked_by(&self, repo: &RepoId) -> Option<Step> {
        self.checked_by.get(repo).copied()
    }

    /// How many last checks are still to pass.
    pub(super) fn due_count(&self, graph: &Graph) -> usize {
        let steps = self.steps();
        steps.filter(|&it| !graph[it].phase.is_settled()).count()
    }

    /// Call this when the step's changes have reached its destination, where nothing has checked them.
    pub(super) fn note_delivery(&mut self, graph: &mut Graph, step: Step) {
        if !self.contains(step) {
            self.set_checked_by(graph, step, None, false);
        }
    }

    /// Call this when the step's work is accepted and in its destination.
    pub(super) fn note_success(&mut self, graph: &mut Graph, step: Step) {
        let node = &graph[step];
        let terms = node.terms();
        let own = terms.checks.then_some(step);
        let Some(checker) = own.or(node.round.group.checked_by()) else {
            return;
        };
        // Work can land while a reader's checks run, so those have not seen the final tree.
        let has_seen_final_tree =
            own.is_some() && terms.workspace.is_in_place() && terms.access != Access::Read;
        if terms.workspace.is_own_worktree()
            || has_seen_final_tree
            || node.spec.kind == Kind::Playbook
        {
            self.set_checked_by(graph, step, Some(checker), !has_seen_final_tree);
        }
    }

    /// When a step of checks alone misses, its playbook says what follows, and no last check does.
    pub(super) fn note_miss(&mut self, graph: &mut Graph, step: Step) {
        if graph[step].spec.kind == Kind::Check && graph[step].terms().checks {
            self.note_delivery(graph, step);
        }
    }

    /// Call this when something other than a writer has changed the repo's files.
    pub(super) fn note_outside_change(&mut self, graph: &mut Graph, repo: &RepoId) {
        if self.checked_by.contains_key(repo) {
            self.make_due(graph, repo);
        }
    }

    fn set_checked_by(&mut self, graph: &mut Graph, step: Step, by: Option<Step>, is_due: bool) {
        if let Destination::Inside(group) = graph.destination(step) {
            return graph[group].round.group.set_checked_by(by);
        }
        let repo = graph[step].terms().repo.clone();
        match by {
            Some(checker) => self.checked_by.insert(repo.clone(), checker),
            None => self.checked_by.remove(&repo),
        };
        if is_due {
            return self.make_due(graph, &repo);
        }
        // A last check that has failed stays, for a person to answer.
        let check = self.of_repo(graph, &repo);
        if let Some(check) = check.filter(|&check| graph[check].phase == Phase::Queued) {
            graph.set_phase(check, Phase::Retired);
        }
    }

    fn make_due(&mut self, graph: &mut Graph, repo: &RepoId) {
        let known = self.of_repo(graph, repo);
        let check = known.unwrap_or_else(|| self.add(graph, repo));
        graph[check].round.failure = None;
        graph[check].round.verdicts.clear();
        graph.set_phase(check, Phase::Queued);
    }

    fn of_repo(&self, graph: &Graph, repo: &RepoId) -> Option<Step> {
        self.steps().find(|&it| graph[it].terms().repo == *repo)
    }

    fn add(&mut self, graph: &mut Graph, repo: &RepoId) -> Step {
        let id = match repo {
            RepoId::Named(repo) => format!("{LAST_CHECK}[{repo}]"),
            RepoId::Project => LAST_CHECK.into(),
        };
        let check = graph.add_retired(&id, None);
        let spec = &mut graph[check].spec;
        spec.kind = Kind::Check;
        spec.terms.access = Access::Command;
        spec.terms.repo.clone_from(repo);
        self.steps.push(check);
        check
    }
}
