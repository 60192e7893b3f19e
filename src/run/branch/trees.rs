//! Gives a run on a branch its trees. Each is a worktree of the checkout's pool.

use crate::engine::State;
use crate::model::{BranchStart, Event};
use crate::process::Launcher;
use crate::run::dispatcher::Dispatcher;
use crate::run::recorder::Recorder;
use crate::run::sink::ChoreSink;
use crate::workspace::Branches;
use crate::workspace::worktree::{Worktree, WorktreePool};
use anyhow::{Context, Result};

/// A tree whose place is settled, and that has no files yet.
pub struct Reserved {
    repo: Option<String>,
    worktree: Worktree,
}

/// For each repo in which the run has no tree now.
pub fn reserve_trees(recorder: &Recorder) -> Result<Vec<Reserved>> {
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
        let root = recorder.read(|state| state.header.facts(repo.as_deref()).root.clone());
        let commit = recorder.read(|state| commit_to_start_at(state, &branch.name, start))?;
        let worktree = Worktree::new(WorktreePool::of(&root)?.take()?);
        worktree.slot.claim(&recorder.run.dir)?;
        recorder.record(Event::Reserved {
            repo: repo.clone(),
            tree: worktree.dir.clone(),
            commit,
        })?;
        reserved.push(Reserved { repo, worktree });
    }
    Ok(reserved)
}

/// A follow-up builds on whatever has been added to the branch since the run's last commit.
fn commit_to_start_at(state: &State, name: &str, start: &BranchStart) -> Result<String> {
    let Some(known) = state.branches.get(&start.repo) else {
        return Ok(start.commit.clone());
    };
    let is_follow_up = !known.commits.is_empty() && state.uncommitted(&start.repo).is_empty();
    let branches = Branches::of(&state.header.facts(start.repo.as_deref()).root);
    let tip = branches.tip(name)?.filter(|_| is_follow_up);
    Ok(tip.unwrap_or_else(|| known.tip.clone()))
}

pub async fn fill_trees(
    dispatcher: &Dispatcher,
    reserved: Vec<Reserved>,
    launcher: Launcher,
) -> Result<()> {
    let recorder = dispatcher.recorder();
    let sink = ChoreSink(recorder);
    for Reserved { repo, worktree } in reserved {
        let commit = recorder.read(|state| state.branches[&repo].tip.clone());
        let work = recorder.read(|state| state.uncommitted(&repo));
        if !work.is_empty() {
            recorder.warn(
                "the run's tree was gone, and has been made again without what commands had changed in it".into(),
            )?;
            recorder.record(Event::Unchecked { repo: repo.clone() })?;
        }
        let mut request = dispatcher.chore_request(&repo);
        let checkout = dispatcher.workspaces().places.checkout(repo.as_deref());
        request
            .worktree
            .copy
            .extend(Branches::of(checkout).hooks_in_tree()?);
        let chore = dispatcher.chore(&request, &sink, &launcher);
        let filled = chore.fill_tree(worktree, &commit, work).await;
        filled.context("cannot make the run's tree")?;
    }
    Ok(())
}
