//! Questions about the steps that hold other steps: `playbook` steps, fan-outs and contests.

use super::Graph;
use crate::engine::step::{Phase, Step};
use crate::model::{Failure, Kind, Reach, RepoId};
use std::collections::BTreeSet;

/// The tree that a step's work is meant for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Destination<'a> {
    /// The run's tree in a repo.
    Repo(&'a RepoId),
    /// The workspace of a `playbook` step with `edit`, whose work lands as a whole.
    Inside(Step),
}

/// These methods concern inner playbooks and fan-outs.
impl Graph {
    pub fn destination(&self, step: Step) -> Destination<'_> {
        match self.ancestors(step).find(|&it| self.lands_as_one(it)) {
            Some(group) => Destination::Inside(group),
            None => Destination::Repo(&self[step].terms().repo),
        }
    }

    /// The fan-out that a step is an instance of, if the step can be redone without its siblings.
    pub fn redoable_within(&self, step: Step) -> Option<Step> {
        self[step].parent.filter(|&parent| {
            let node = &self[parent];
            node.spec.kind == Kind::FanOut
                && node.parent.is_none()
                && node.spec.pick.is_none()
                && !node.spec.finally
        })
    }

    fn lands_as_one(&self, group: Step) -> bool {
        self[group].spec.kind == Kind::Playbook && self[group].terms().scope().is_some()
    }

    /// Gives a test of whether a writer's scope, and those of the steps around it, allow a path.
    pub fn may_change(&self, step: Step) -> impl Fn(&str) -> bool {
        let levels = self.with_ancestors(step);
        let scopes = levels.filter_map(|level| Some(self[level].terms().scope()?.allows()));
        let scopes = Vec::from_iter(scopes);
        move |path| scopes.iter().all(|allows| allows(path))
    }

    /// Whether the graph lets another agent or writer run beside `step`, in the same tree.
    pub fn may_share_repo(&self, step: Step, repo: &RepoId) -> bool {
        let mut levels = self
            .with_ancestors(step)
            .take_while(|&level| Destination::Inside(level) != self.destination(step));
        levels.any(|level| {
            let before = self.upstream(vec![level]);
            let after = self.downstream(vec![level]);
            let siblings = self.children_of(self[level].parent).iter();
            let mut beside = siblings.filter(|it| !before.contains(it) && !after.contains(it));
            beside.any(|&sibling| match self[sibling].spec.reach {
                Reach::Nowhere => false,
                Reach::InItsRepo => self[sibling].terms().repo == *repo,
                Reach::Anywhere => true,
            })
        })
    }

    /// Whether the step is a gate that is still to be passed, or has one inside it.
    pub(in crate::engine) fn has_gate_ahead(&self, step: Step) -> bool {
        let node = &self[step];
        match node.phase {
            _ if !node.spec.gated || node.phase.is_settled() => false,
            Phase::Open => node.children.iter().any(|&it| self.has_gate_ahead(it)),
            // Work is only accepted after its gates, even if a collision has since dropped them.
            Phase::Accepted => false,
            _ => !node.is_expanded(),
        }
    }

    /// The failure that the step, or a `playbook` step around it, will end with after its gates.
    pub fn pending_failure(&self, step: Step) -> Option<&Failure> {
        self.with_ancestors(step)
            .find_map(|group| self[group].round.group.pending_failure())
    }

    /// The paths that a step and the steps inside it have changed, landed or not.
    pub fn changed(&self, step: Step) -> BTreeSet<&str> {
        let mut paths = self.delivered(step);
        paths.extend(self[step].changed());
        paths
    }

    /// The paths that a step and the steps inside it have changed in place, or have landed.
    pub fn delivered(&self, step: Step) -> BTreeSet<&str> {
        let own = self[step].history.files.delivered.iter();
        let mut paths: BTreeSet<&str> = own.map(String::as_str).collect();
        if !self.lands_as_one(step) {
            let mut members = self.members(step);
            members.retain(|&child| self[child].round.work.unlanded.is_empty());
            paths.extend(members.into_iter().flat_map(|child| self.changed(child)));
        }
        paths
    }
}

/// These methods concern contests.
impl Graph {
    /// The contest that a step is an entrant of.
    pub fn contest_of(&self, step: Step) -> Option<Step> {
        let parent = self[step].parent;
        parent.filter(|&parent| self[parent].spec.pick.is_some())
    }

    pub fn winner(&self, contest: Step) -> Option<Step> {
        self[contest].round.contest.winner()
    }

    /// The step whose answer and changes count as those of `step`.
    pub fn winner_or_self(&self, step: Step) -> Step {
        self.winner(step).unwrap_or(step)
    }

    /// The children whose work counts as the step's. In a contest, that is the winner alone.
    pub fn members(&self, step: Step) -> Vec<Step> {
        match self[step].spec.pick {
            Some(_) => self.winner(step).into_iter().collect(),
            None => self[step].children.clone(),
        }
    }

    /// The entrants that have met their criteria, while none is picked.
    pub fn finalists(&self, contest: Step) -> Vec<Step> {
        let mut entrants = self[contest].children.clone();
        entrants.retain(|&entrant| self[entrant].phase == Phase::Finalist);
        entrants
    }

    /// Whether the step is, or is inside, an entrant that another has beaten.
    pub fn has_lost_contest(&self, step: Step) -> bool {
        self.with_ancestors(step).any(|entrant| {
            let winner = self.contest_of(entrant).and_then(|it| self.winner(it));
            winner.is_some_and(|winner| winner != entrant)
        })
    }

    /// Whether the step is an entrant of a contest that has no winner yet.
    pub(in crate::engine) fn is_contending(&self, step: Step) -> bool {
        self.contest_of(step)
            .is_some_and(|contest| self.winner(contest).is_none())
    }

    /// Whether `inner` belongs to an entrant inside `outer` that has not won its contest.
    pub(in crate::engine) fn is_unpicked_within(&self, inner: Step, outer: Step) -> bool {
        let mut levels = self.with_ancestors(inner).take_while(|&it| it != outer);
        levels.any(|level| {
            let contest = self.contest_of(level);
            contest.is_some_and(|contest| self.winner(contest) != Some(level))
        })
    }
}
