//! Has the project's checks run once more, on the tree that the work has landed in.
//!
//! Whatever delivers work asks for a verdict on exactly the files of that tree. If the run has none, it
//! records `Unchecked`, and a last check becomes due. That is a step of flow's own, one for each repo.
//! It is unsettled while it is due, so the run cannot succeed without it, and its failure is put to a
//! person like any other.

use super::step::CheckedBy;
use super::{Destination, Graph, Phase, Step};
use crate::model::{Access, Kind, RepoId, Ruling, Verdict};
use indexmap::IndexMap;
use std::collections::BTreeMap;

/// No step of a playbook can have this id.
pub const LAST_CHECK: &str = "last check";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct LastChecks {
    steps: Vec<Step>,
    checked_by: IndexMap<RepoId, CheckedBy>,
}

/// Reading.
impl LastChecks {
    pub fn contains(&self, step: Step) -> bool {
        self.steps.contains(&step)
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        self.steps.iter().copied()
    }

    /// The repos in which a step has been accepted on `checks`. Their work must pass those.
    pub fn checked_repos(&self) -> impl Iterator<Item = &RepoId> {
        self.checked_by.keys()
    }

    /// The last step to be accepted on `checks` in a destination. A last check has its `env`.
    pub fn checked_by(&self, graph: &Graph, destination: Destination) -> Option<Step> {
        Some(self.of_destination(graph, destination)?.step)
    }

    /// Whether the checks must pass in a destination before a gate shows it or a command uses it. They
    /// need not while a playbook is between two steps with `checks`, as when it writes a test first.
    pub fn must_pass_now(&self, graph: &Graph, destination: Destination) -> bool {
        let is_ahead = |step: Step| graph[step].terms().checks && !graph[step].phase.is_settled();
        self.of_destination(graph, destination)
            .is_some_and(|it| !it.has_later_work || !graph.all_steps().any(is_ahead))
    }

    fn of_destination(&self, graph: &Graph, destination: Destination) -> Option<CheckedBy> {
        match destination {
            Destination::Repo(repo) => self.checked_by.get(repo).copied(),
            Destination::Inside(group) => graph[group].round.group.checked_by,
        }
    }

    /// How many last checks are still to pass.
    pub fn due_count(&self, graph: &Graph) -> usize {
        let steps = self.steps();
        steps.filter(|&it| !graph[it].phase.is_settled()).count()
    }
}

/// The verdicts of the project's checks in a repo, by the content that they are about. A failure is
/// among them if `has_excused` and a person or the playbook has gone on in spite of it.
pub fn verdicts_by_content(
    graph: &Graph,
    repo: &RepoId,
    has_excused: bool,
) -> BTreeMap<String, Vec<Verdict>> {
    let mut found = BTreeMap::new();
    for node in graph.all_steps().map(|step| &graph[step]) {
        let is_excused = has_excused
            && matches!(
                node.phase,
                Phase::Done | Phase::Tolerated | Phase::Skipped(_)
            );
        let attempts = node.history.attempts.iter().rev();
        for (age, attempt) in attempts.enumerate().filter(|_| node.terms().repo == *repo) {
            let Some(content) = attempt.verdicts.iter().find_map(|it| it.content.as_ref()) else {
                continue;
            };
            let own = attempt.verdicts.iter();
            let own = own.filter(|it| it.content.as_ref() == Some(content));
            if (is_excused && age == 0) || own.clone().all(|it| it.result == Ruling::Passed) {
                found.insert(content.clone(), own.cloned().collect());
            }
        }
    }
    found
}

/// Folding events.
impl LastChecks {
    /// Call this when the step's changes have reached its destination.
    pub(super) fn note_delivery(&mut self, graph: &mut Graph, step: Step) {
        if !self.contains(step)
            && let Some(known) = self.of_destination(graph, graph.destination(step))
        {
            let has_later_work = true;
            self.set(
                graph,
                step,
                CheckedBy {
                    has_later_work,
                    ..known
                },
            );
        }
    }

    /// Call this when the step's work is accepted and in its destination.
    pub(super) fn note_success(&mut self, graph: &mut Graph, step: Step) {
        let own = CheckedBy {
            step,
            has_later_work: false,
        };
        let own = graph[step].terms().checks.then_some(own);
        if let Some(checked_by) = own.or(graph[step].round.group.checked_by) {
            self.set(graph, step, checked_by);
        }
    }

    fn set(&mut self, graph: &mut Graph, step: Step, checked_by: CheckedBy) {
        match graph.destination(step) {
            Destination::Inside(group) => graph[group].round.group.checked_by = Some(checked_by),
            Destination::Repo(repo) => _ = self.checked_by.insert(repo.clone(), checked_by),
        }
    }

    pub(super) fn make_due(&mut self, graph: &mut Graph, repo: &RepoId) {
        let known = self.steps().find(|&it| graph[it].terms().repo == *repo);
        let check = known.unwrap_or_else(|| self.add(graph, repo));
        graph[check].round.failure = None;
        graph[check].round.verdicts.clear();
        graph.set_phase(check, Phase::Queued);
    }

    /// Makes the last check with this id due, if it is one. In the journals of earlier releases, one
    /// starts without an `Unchecked` before it.
    pub(super) fn admit_start(&mut self, graph: &mut Graph, id: &str) {
        let repo = match id.strip_prefix(LAST_CHECK) {
            Some("") => RepoId::Project,
            Some(name) => RepoId::Named(name.trim_matches(['[', ']']).into()),
            None => return,
        };
        if graph
            .find(id)
            .is_none_or(|check| graph[check].phase != Phase::Queued)
        {
            self.make_due(graph, &repo);
        }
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
