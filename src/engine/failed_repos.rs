//! In a run on a branch over several repos, which failures concern one repo alone.

use super::{Phase, State, Step};
use crate::model::{Failure, Kind};
use std::collections::HashSet;

impl State {
    pub fn has_several_branches(&self) -> bool {
        let branch = self.header.branch.as_ref();
        branch.is_some_and(|branch| branch.starts.len() > 1)
    }

    /// The repos whose failed steps are all that is left of the run, so that the work in the others
    /// is complete. `None` if anything else is left, such as a step that needs a failed one.
    pub fn failed_repos(&self) -> Option<HashSet<Option<String>>> {
        if !self.has_several_branches() || self.halt.is_some() {
            return None;
        }
        let mut repos = HashSet::new();
        for step in self.steps().into_iter().chain(self.last_checks()) {
            let node = &self[step];
            let is_open_fan_out = node.spec.kind == Kind::FanOut && node.phase == Phase::Open;
            if node.phase.is_settled() || (is_open_fan_out && !node.is_open_contest()) {
                continue;
            }
            if node.phase != Phase::Blocked || !self.concerns_only_its_repo(step) {
                return None;
            }
            repos.insert(node.terms().repo.clone());
        }
        Some(repos)
    }

    /// Any other step may be a judgement of the whole, such as a test of the repos together.
    fn concerns_only_its_repo(&self, step: Step) -> bool {
        let node = &self[step];
        self.is_last_check(step) || (node.spec.item.is_some() && node.terms().repo.is_some())
    }

    /// The repos whose work a last check, git or a forge has refused, each with the reason.
    pub fn undelivered(&self) -> impl Iterator<Item = (&Option<String>, &Failure)> {
        let checks = self.blocked().filter(|&step| self.is_last_check(step));
        let checks = checks.filter_map(|step| {
            let node = &self[step];
            Some((&node.terms().repo, node.failure.as_deref()?))
        });
        let branches = self.branches.iter();
        checks.chain(branches.filter_map(|(repo, branch)| Some((repo, branch.refusal.as_ref()?))))
    }
}
