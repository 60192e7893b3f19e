//! Finds the commit that a run goes on from, after all that may have happened to its repo since
//! it last worked there.

use super::identity::RunBranch;
use crate::engine::State;
use crate::model::{BranchStart, Problem, RepoId, commit_bundle_name};
use crate::store::Run;
use anyhow::{Context, Result};

/// Gives the commit that a new tree of the run gets its files from. A follow-up builds on whatever
/// has been added to the branch since the run's last commit.
pub fn commit_to_start_at(state: &State, start: &BranchStart) -> Result<String> {
    if state.branches.get(&start.repo).is_none() {
        return Ok(start.commit.clone());
    }
    let RunBranch {
        branches,
        name,
        known,
        ..
    } = RunBranch::of(state, start);
    if let Some(merge) = known.merge {
        return Ok(merge.result);
    }
    let has_commits = !known.commits.is_empty();
    let tip = branches.tip(name)?.filter(|_| has_commits || !start.is_new);
    let is_follow_up = has_commits && state.uncommitted(&start.repo).is_empty();
    if let Some(tip) = tip.clone().filter(|_| is_follow_up) {
        return Ok(tip);
    }
    if branches.commit(&known.tip)?.is_some() {
        return Ok(known.tip);
    }
    // The commit has been rewritten and pruned, so the work goes onto what has taken its place.
    let replacement = match (tip, &start.base) {
        (Some(tip), _) => Some(tip),
        (None, _) if has_commits => None,
        (None, Some(base)) => branches.commit(base)?.or(branches.commit("HEAD")?),
        (None, None) => branches.commit("HEAD")?,
    };
    Ok(replacement.unwrap_or(known.tip))
}

/// Refuses to resume a run that would work on someone else's branch, or on a commit that is gone.
/// Unless the resume `redoes_steps`, faults in the branches of other repos are left to the
/// delivery, which skips those repos.
pub fn check_resumable(state: &State, redoes_steps: bool) -> Result<()> {
    for start in state.header.branch.iter().flat_map(|branch| &branch.starts) {
        let Some(known) = state.branches.get(&start.repo) else {
            continue;
        };
        let tree = known.tree.as_ref().and_then(|tree| tree.worktree.as_ref());
        let has_tree = tree.is_some_and(|tree| tree.exists());
        let is_needed = redoes_steps || start.repo.is_project();
        let check = || {
            if is_needed && (redoes_steps || !known.commits.is_empty()) {
                RunBranch::of(state, start).check_own()?;
            }
            if has_tree {
                check_commit_exists(state, start, &known.tip)
            } else if is_needed {
                check_commit_exists(state, start, &commit_to_start_at(state, start)?)
            } else {
                Ok(())
            }
        };
        match &start.repo {
            RepoId::Project => check()?,
            RepoId::Named(repo) => check().with_context(|| format!("in the repo `{repo}`"))?,
        }
    }
    Ok(())
}

/// Says what is lost and where the work is, if git has dropped a commit that the run needs.
pub fn check_commit_exists(state: &State, start: &BranchStart, commit: &str) -> Result<()> {
    let RunBranch {
        branches,
        name,
        known,
        ..
    } = RunBranch::of(state, start);
    if branches.commit(commit)?.is_some() {
        return Ok(());
    }
    let id = &state.header.id;
    let has_replacement = known.commits.is_empty() || branches.tip(name)?.is_some();
    let tree = known.tree.and_then(|tree| tree.worktree);
    let patch = format!("`flow diff {id}` gives the run's work as a patch for `git apply`");
    let help = match tree.filter(|tree| tree.exists()) {
        Some(tree) if has_replacement => format!(
            "the work is in {}. Move that folder away, and `flow resume {id}` puts the steps' \
             accepted work onto the commit that has taken its place",
            tree.display()
        ),
        Some(tree) => format!("the run's files are in {}, and {patch}", tree.display()),
        None => patch,
    };
    let commit = commit.get(..10).unwrap_or(commit);
    let lost = Problem::new(format!(
        "git no longer has the commit {commit}, which run {id} needs"
    ));
    Err(lost.help(help).into())
}

/// Puts the run's commits back into each clone that has been deleted and fetched again.
pub fn restore_commits(run: &Run, state: &State) -> Result<()> {
    for start in state.header.branch.iter().flat_map(|branch| &branch.starts) {
        let branch = RunBranch::of(state, start);
        let RunBranch {
            branches,
            name,
            known,
            ..
        } = &branch;
        let Some(last) = known.commits.last() else {
            continue;
        };
        let bundle = run.path(&commit_bundle_name(last));
        let is_restored =
            bundle.exists() && branches.commit(last)?.is_none() && branches.unbundle(&bundle)?;
        if is_restored && branches.tip(name)?.is_none() && branch.check_own().is_ok() {
            branches.change(name, None, Some(last), &run.id, &run.lock_note())?;
        }
    }
    Ok(())
}
