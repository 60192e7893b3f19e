//! The trees and commits of a run on a branch.

use super::{BranchState, Place, State};
use crate::model::{Change, Fingerprint, Kind, Placement, Places, PullRequest, net};
use std::path::Path;

impl State {
    /// Where this machine has the run's repos and trees.
    pub fn places(&self, run: &Path) -> Places {
        let mut places = Places::new(run, &self.header);
        for (repo, branch) in &self.branches {
            if let Some(tree) = &branch.tree {
                places.trees.insert(repo.clone(), tree.clone());
            }
        }
        places
    }

    /// Empty for a run in the checkout.
    pub fn branch_name(&self) -> &str {
        self.header
            .branch
            .as_ref()
            .map_or("", |branch| &branch.name)
    }

    /// The folders of the trees that the run has now.
    pub fn trees(&self) -> impl Iterator<Item = &Path> {
        let branches = self.branches.values();
        branches.filter_map(|branch| branch.tree.as_ref()?.worktree.as_deref())
    }

    /// Every worktree that holds work of the run's, each with its repo.
    pub fn held_worktrees(&self) -> impl Iterator<Item = (&Option<String>, &Placement)> {
        let of_steps = self.history().filter_map(|step| {
            Some((
                &self[step].terms().repo,
                self[step].detail().placement.as_ref()?,
            ))
        });
        let trees = self.branches.iter();
        let trees = trees.filter_map(|(repo, branch)| Some((repo, branch.tree.as_ref()?)));
        trees
            .chain(of_steps)
            .filter(|(_, placement)| placement.worktree.is_some())
    }

    /// What steps have changed in a repo since the run's last commit there.
    pub fn uncommitted(&self, repo: &Option<String>) -> Vec<Change> {
        let committed = self.branches.get(repo).map_or(0, |branch| branch.committed);
        let deltas = self.ledger[committed..].iter();
        let own = deltas.filter(|delta| delta.repo == *repo);
        net(own.flat_map(|delta| &delta.changes))
    }

    /// Each with its repo.
    pub fn pull_requests(&self) -> impl Iterator<Item = (&Option<String>, &PullRequest)> {
        let branches = self.branches.iter();
        branches.filter_map(|(repo, branch)| Some((repo, branch.pull_request.as_ref()?)))
    }

    pub(super) fn branch_mut(&mut self, repo: &Option<String>) -> &mut BranchState {
        self.branches.entry(repo.clone()).or_default()
    }

    pub(super) fn reserve_tree(&mut self, repo: &Option<String>, tree: &Path, commit: &str) {
        let branch = self.branches.entry(repo.clone()).or_default();
        branch.tip = commit.into();
        branch.tree = Some(Placement {
            worktree: Some(tree.into()),
            notes: format!("tree-{}.base", self.records),
            ..Placement::default()
        });
    }

    /// Whatever was under way in the tree goes with it.
    pub(super) fn release_tree(&mut self, repo: &Option<String>) {
        self.branches.entry(repo.clone()).or_default().tree = None;
        if self.landing.as_ref().is_some_and(|landing| {
            landing.worktree.is_none() && self[landing.step].terms().repo == *repo
        }) {
            self.landing = None;
        }
        for step in self.history() {
            let placement = self[step].detail().placement.as_ref();
            let was_in_place = placement.is_some_and(|placement| placement.worktree.is_none());
            if was_in_place && self[step].terms().repo == *repo {
                self.forget_workspace(step);
                let is_outermost = self.place(step) == Place::Repo(repo.as_deref());
                if self[step].spec.kind == Kind::Playbook && is_outermost {
                    self.reset(vec![step], false);
                }
            }
        }
    }

    pub(super) fn note_commit(
        &mut self,
        repo: &Option<String>,
        commit: &str,
        fingerprint: Option<&Fingerprint>,
    ) {
        let branch = self.branches.entry(repo.clone()).or_default();
        branch.tip = commit.into();
        branch.commits.push(commit.into());
        if let Some(fingerprint) = fingerprint {
            branch
                .fingerprints
                .insert(commit.into(), fingerprint.clone());
        }
        branch.is_proposed = false;
        branch.committed_at = Some(self.updated);
        branch.committed = self.ledger.len();
    }
}
