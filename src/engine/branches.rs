//! The trees, commits and pull requests of a run on a branch.

use crate::model::{
    Change, Delta, Failure, FailureCause, Fingerprint, Merge, MergeCheck, MergeKind, Placement,
    PullRequest, RepoId, net,
};
use indexmap::IndexMap;
use jiff::Timestamp;
use std::collections::BTreeMap;
use std::ops::Index;
use std::path::Path;

/// How the run's branch stands in each repo. It is empty for a run in the checkout.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunBranches {
    by_repo: IndexMap<RepoId, BranchState>,
    /// What each of the run's commits changes, oldest first. These deltas name no step.
    committed: Vec<Delta>,
}

/// How the run's branch stands in one repo.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BranchState {
    /// The run's tree, while it has one.
    pub tree: Option<Placement>,
    /// The commit that the tree builds on. Outside a merge, the run's next commit follows it.
    pub tip: String,
    pub merge: Option<Merge>,
    /// Whether a writer has worked on `merge`, or a person has been asked to.
    pub is_merge_seen: bool,
    /// The conflicts of `merge` that none of those was allowed to resolve.
    pub unseen_conflicts: Vec<String>,
    pub merge_check: Option<MergeCheck>,
    /// Why the work has gone back to a writer, each time since the run was last resumed.
    pub returns: Vec<Option<FailureCause>>,
    /// The commits that the run has made, oldest first.
    pub commits: Vec<String>,
    /// What identifies each commit after a rebase, by its id. Earlier releases recorded none.
    pub fingerprints: BTreeMap<String, Fingerprint>,
    /// When the work that went into the last commit ended.
    pub committed_at: Option<Timestamp>,
    /// How many entries of the run's ledger the commits hold.
    committed_deltas: usize,
    /// The commit of a push whose result is not known.
    pub pushing: Option<String>,
    /// The last commit that has reached the remote.
    pub pushed: Option<String>,
    pub pull_request: Option<PullRequest>,
    /// Whether the pull request has the last commit, and describes it.
    pub is_proposed: bool,
    /// Why the commit, the push or the pull request has failed since the run was last resumed.
    pub refusal: Option<Failure>,
}

impl Index<&RepoId> for RunBranches {
    type Output = BranchState;

    fn index(&self, repo: &RepoId) -> &BranchState {
        &self.by_repo[repo]
    }
}

/// These methods read the branches.
impl RunBranches {
    pub fn get(&self, repo: &RepoId) -> Option<&BranchState> {
        self.by_repo.get(repo)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&RepoId, &BranchState)> {
        self.by_repo.iter()
    }

    pub fn values(&self) -> impl Iterator<Item = &BranchState> {
        self.by_repo.values()
    }

    /// The trees that the run has now, each with its repo.
    pub fn trees(&self) -> impl Iterator<Item = (&RepoId, &Placement)> {
        self.iter()
            .filter_map(|(repo, branch)| Some((repo, branch.tree.as_ref()?)))
    }

    pub fn tree_folders(&self) -> impl Iterator<Item = &Path> {
        self.trees()
            .filter_map(|(_, tree)| tree.worktree.as_deref())
    }

    /// The run's pull requests, each with its repo.
    pub fn pull_requests(&self) -> impl Iterator<Item = (&RepoId, &PullRequest)> {
        self.iter()
            .filter_map(|(repo, branch)| Some((repo, branch.pull_request.as_ref()?)))
    }

    /// The merge under way, if it brings in other people's commits.
    pub fn merge(&self, repo: &RepoId) -> Option<&Merge> {
        let merge = self.get(repo)?.merge.as_ref();
        merge.filter(|merge| merge.kind != MergeKind::Amend)
    }

    pub fn committed(&self) -> &[Delta] {
        &self.committed
    }

    /// Whether a commit has taken the place of the ledger's entry at `position`.
    pub(super) fn has_committed(&self, position: usize, delta: &Delta) -> bool {
        let branch = self.get(&delta.repo);
        branch.is_some_and(|branch| position < branch.committed_deltas)
    }

    /// The changes in the `ledger` that came after the run's last commit in a repo.
    pub(super) fn uncommitted(&self, ledger: &[Delta], repo: &RepoId) -> Vec<Change> {
        let committed = self.get(repo).map_or(0, |it| it.committed_deltas);
        let own = ledger[committed..].iter().filter(|it| it.repo == *repo);
        net(own.flat_map(|delta| &delta.changes))
    }
}

/// These methods fold events into the branches.
impl RunBranches {
    fn entry(&mut self, repo: &RepoId) -> &mut BranchState {
        self.by_repo.entry(repo.clone()).or_default()
    }

    pub(super) fn reserve_tree(&mut self, repo: &RepoId, tree: Placement, commit: &str) {
        let branch = self.entry(repo);
        branch.tip = commit.into();
        branch.tree = Some(tree);
    }

    pub(super) fn release_tree(&mut self, repo: &RepoId) {
        self.entry(repo).tree = None;
    }

    /// Records a merge whose result holds all of the `ledger`, and differs by `changes` from the
    /// files without the run's work.
    pub(super) fn begin_merge(
        &mut self,
        repo: &RepoId,
        merge: &Merge,
        changes: &[Change],
        ledger: &[Delta],
    ) {
        for delta in self.committed.iter_mut().filter(|it| it.repo == *repo) {
            delta.changes.clear();
        }
        self.committed.push(Delta {
            step: String::new(),
            repo: repo.clone(),
            changes: changes.into(),
        });
        let branch = self.entry(repo);
        branch.tip.clone_from(&merge.result);
        branch.merge = Some(merge.clone());
        branch.is_merge_seen = false;
        branch.unseen_conflicts.clone_from(&merge.conflicts);
        if merge.kind == MergeKind::Amend {
            branch.commits.retain(|commit| *commit != merge.ours);
            branch.committed_at = None;
        }
        branch.merge_check = None;
        branch.committed_deltas = ledger.len();
    }

    /// Records that someone has worked on the merge who `may_change` those paths.
    pub(super) fn note_merge_seen(&mut self, repo: &RepoId, may_change: impl Fn(&str) -> bool) {
        if let Some(branch) = self.by_repo.get_mut(repo) {
            branch.is_merge_seen = true;
            branch.unseen_conflicts.retain(|path| !may_change(path));
        }
    }

    pub(super) fn note_merge_check(&mut self, repo: &RepoId, check: MergeCheck) {
        self.entry(repo).merge_check = Some(check);
    }

    pub(super) fn count_return(&mut self, repo: &RepoId, cause: Option<FailureCause>) {
        self.entry(repo).returns.push(cause);
    }

    /// Records a commit that holds all of the `ledger`, whose last work ended at the time `at`.
    pub(super) fn add_commit(
        &mut self,
        repo: &RepoId,
        commit: &str,
        fingerprint: Option<Fingerprint>,
        changes: Option<Vec<Change>>,
        ledger: &[Delta],
        at: Timestamp,
    ) {
        self.committed.push(Delta {
            step: String::new(),
            repo: repo.clone(),
            // Earlier releases did not record them, so the steps' work is the best that is known.
            changes: changes.unwrap_or_else(|| self.uncommitted(ledger, repo)),
        });
        let branch = self.entry(repo);
        branch.tip = commit.into();
        branch.merge = None;
        branch.merge_check = None;
        branch.commits.push(commit.into());
        let fingerprint = fingerprint.map(|it| (commit.into(), it));
        branch.fingerprints.extend(fingerprint);
        branch.is_proposed = false;
        branch.committed_at = Some(at);
        branch.committed_deltas = ledger.len();
    }

    pub(super) fn begin_push(&mut self, repo: &RepoId, commit: &str) {
        self.entry(repo).pushing = Some(commit.into());
    }

    /// `pushed` is `None` if the push has failed.
    pub(super) fn end_push(&mut self, repo: &RepoId, pushed: Option<String>) {
        let branch = self.entry(repo);
        branch.pushing = None;
        branch.pushed = pushed.or(branch.pushed.take());
    }

    pub(super) fn propose(&mut self, repo: &RepoId, pull_request: PullRequest) {
        let branch = self.entry(repo);
        branch.pull_request = Some(pull_request);
        branch.is_proposed = true;
    }

    pub(super) fn refuse(&mut self, repo: &RepoId, failure: Failure) {
        let branch = self.entry(repo);
        branch.refusal = Some(failure);
        branch.is_proposed = false;
    }

    pub(super) fn forget_refusals(&mut self) {
        for branch in self.by_repo.values_mut() {
            branch.refusal = None;
            branch.returns.clear();
        }
    }
}
