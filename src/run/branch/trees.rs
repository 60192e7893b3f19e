//! Gives a run on a branch its trees. Each is a worktree of the checkout's pool, and gets its
//! files when it is first needed.

use super::parent::commit_to_start_at;
use crate::engine::State;
use crate::model::{Event, RepoId};
use crate::process::Launcher;
use crate::run::drive::dispatcher::Dispatcher;
use crate::run::recorder::{Recorder, RunSink};
use crate::workspace::Branches;
use crate::workspace::worktree::{Worktree, WorktreePool};
use anyhow::{Context, Result};
use indexmap::IndexSet;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use tokio::sync::Mutex;

/// The worktrees that this process has reserved for the run, which start without files.
pub struct RunTrees {
    /// A worktree is taken out of its mutex to be filled, while other tasks wait for the lock.
    reserved: HashMap<RepoId, Mutex<Option<Worktree>>>,
    empty: RefCell<IndexSet<RepoId>>,
}

impl RunTrees {
    /// Reserves a worktree for each repo in which the run has none.
    pub fn reserve(recorder: &Recorder) -> Result<Self> {
        let reserved = reserve(recorder)?;
        Ok(Self {
            empty: RefCell::new(reserved.iter().map(|(repo, _)| repo.clone()).collect()),
            reserved: reserved
                .into_iter()
                .map(|(repo, worktree)| (repo, Mutex::new(Some(worktree))))
                .collect(),
        })
    }

    /// Lists the empty trees to fill before any step: the project's, those with earlier work,
    /// and all if the playbook `reads_repos`, since it may then send an agent to any.
    pub fn needed_first(&self, state: &State, reads_repos: bool) -> Vec<RepoId> {
        let nodes = state.all_steps().map(|step| &state[step]);
        let under_way =
            nodes.filter(|node| !node.history.attempts.is_empty() && !node.phase.is_settled());
        let under_way: HashSet<_> = under_way.map(|node| &node.terms().repo).collect();
        let is_urgent = |repo: &&RepoId| {
            reads_repos
                || repo.is_project()
                || under_way.contains(repo)
                || state.branches[*repo].merge.is_some()
                || !state.uncommitted(repo).is_empty()
        };
        self.empty
            .borrow()
            .iter()
            .filter(is_urgent)
            .cloned()
            .collect()
    }

    pub fn is_empty(&self, repo: &RepoId) -> bool {
        self.empty.borrow().contains(repo)
    }

    /// Fills the tree of `repo`, unless it already has its files.
    pub async fn fill(
        &self,
        dispatcher: &Dispatcher,
        repo: &RepoId,
        launcher: &Launcher,
    ) -> Result<()> {
        let Some(reserved) = self.reserved.get(repo) else {
            return Ok(());
        };
        let mut reserved = reserved.lock().await;
        if let Some(worktree) = reserved.take() {
            fill(dispatcher, repo, worktree, launcher).await?;
            self.empty.borrow_mut().swap_remove(repo);
        }
        Ok(())
    }

    /// Releases the trees that were never filled.
    pub fn release_empty(&self, recorder: &Recorder) -> Result<()> {
        // Their locks go too, so that the run can get the same warm trees again.
        for mut reserved in self.reserved.values().filter_map(|it| it.try_lock().ok()) {
            reserved.take();
        }
        let empty = self.empty.take().into_iter();
        recorder.record_all(empty.map(|repo| Event::Released { repo }).collect())
    }
}

fn reserve(recorder: &Recorder) -> Result<Vec<(RepoId, Worktree)>> {
    let branch = recorder
        .read(|state| state.header.branch.clone())
        .unwrap_or_default();
    let mut reserved = Vec::new();
    for start in &branch.starts {
        let repo = start.repo.clone();
        let has_tree = |state: &State| {
            state
                .branches
                .get(&repo)
                .is_some_and(|branch| branch.tree.is_some())
        };
        if recorder.read(has_tree) {
            continue;
        }
        let root = recorder.read(|state| state.header.facts(&repo).root.clone());
        let commit = recorder.read(|state| commit_to_start_at(state, start))?;
        let worktree = Worktree::new(WorktreePool::for_branches(&root)?.take()?);
        worktree.slot.claim(&recorder.run.dir)?;
        recorder.record(Event::Reserved {
            repo: repo.clone(),
            tree: worktree.dir.clone(),
            commit,
        })?;
        reserved.push((repo, worktree));
    }
    Ok(reserved)
}

async fn fill(
    dispatcher: &Dispatcher,
    repo: &RepoId,
    worktree: Worktree,
    launcher: &Launcher,
) -> Result<()> {
    let recorder = dispatcher.recorder();
    let sink = RunSink(recorder);
    let commit = recorder.read(|state| state.branches[repo].tip.clone());
    let work = recorder.read(|state| state.uncommitted(repo));
    let changed = recorder.read(|state| {
        let deltas = state.deltas().filter(|delta| delta.repo == *repo);
        let changes = deltas.flat_map(|delta| &delta.changes).chain(&work);
        changes.map(|change| change.path.clone()).collect()
    });
    let mut request = dispatcher.tree_request(repo);
    let checkout = dispatcher.workspaces().places.checkout(repo);
    request
        .worktree
        .copy
        .extend(Branches::of(checkout).hooks_in_tree()?);
    let operations = dispatcher.tree_operations(&request, &sink, launcher);
    let filled = operations.fill_tree(worktree, &commit, work, changed).await;
    filled.context("cannot make the run's tree")
}
