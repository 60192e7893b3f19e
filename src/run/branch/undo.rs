//! Takes a run's commits off its branch.
//!
//! The user and commands can change a run's tree too. No step's patch has those changes, so they are
//! saved before the tree or a commit goes.

use super::identity::RunBranch;
use crate::attempt::Workspaces;
use crate::engine::State;
use crate::git;
use crate::model::{Branch, BranchStart, Delta};
use crate::run::Failed;
use crate::run::recorder::Recorder;
use crate::workspace::{Branches, Stage};
use anyhow::{Context, Result, anyhow, bail};
use std::collections::HashMap;

const UNDONE_COMMITS: &str = "undone.commits.patch";
const UNDONE_TREE: &str = "undone.tree.patch";

/// The change to one repo's branch.
struct BranchReset {
    branches: Branches,
    from: String,
    /// `None` removes a branch that the run has made.
    to: Option<String>,
    commits: Vec<String>,
}

/// Saves the trees' changes that no step has made, and gives the patch's name if there are any.
pub async fn save_other_changes(
    recorder: &Recorder,
    workspaces: &Workspaces,
) -> Result<Option<&'static str>> {
    let mut deltas = Vec::new();
    for repo in workspaces.places.trees.keys() {
        let by_steps: HashMap<_, _> = recorder.read(|state| {
            let own = state
                .changes
                .ledger()
                .iter()
                .filter(|delta| delta.repo == *repo);
            let changes = own.flat_map(|delta| &delta.changes);
            changes
                .map(|it| (it.path.clone(), it.after.clone()))
                .collect()
        });
        let mut changes = workspaces.changes_in_branch_tree(repo).await?;
        changes.retain(|change| by_steps.get(&change.path) != Some(&change.after));
        deltas.push(Delta {
            step: String::new(),
            repo: repo.clone(),
            changes,
        });
    }
    let patch = recorder.run.diff(deltas.iter())?;
    if patch.is_empty() {
        return Ok(None);
    }
    recorder.run.write_synced(UNDONE_TREE, &patch)?;
    Ok(Some(UNDONE_TREE))
}

/// Takes the run's commits off its branch and returns them. It checks every repo before it begins.
pub fn take_commits_off(
    state: &State,
    branch: &Branch,
    workspaces: &Workspaces,
) -> Result<Vec<String>> {
    let mut resets = Vec::new();
    for start in &branch.starts {
        resets.extend(plan(state, start, workspaces)?);
    }
    let patches = resets.iter().map(|it| it.branches.patches(&it.commits));
    let patches = patches.collect::<Result<Vec<_>>>()?.concat();
    // An undo that follows a crash may find only some of the commits.
    if patches.len() as u64 > workspaces.folder.size(UNDONE_COMMITS) {
        workspaces.folder.write_synced(UNDONE_COMMITS, &patches)?;
    }
    let mut taken = Vec::new();
    for reset in resets {
        let BranchReset {
            branches,
            from,
            to,
            commits,
        } = reset;
        let note = workspaces.folder.lock_note();
        branches.change(
            &branch.name,
            Some(&from),
            to.as_deref(),
            &state.header.id,
            &note,
        )?;
        taken.extend(commits);
    }
    Ok(taken)
}

/// Plans one repo's reset, or fails unless all the run's commits can go. `None` means none is left.
fn plan(
    state: &State,
    start: &BranchStart,
    workspaces: &Workspaces,
) -> Result<Option<BranchReset>> {
    let repo = &start.repo;
    let mut branch = RunBranch::of(state, start);
    let name = branch.name;
    if !git::is_repo(workspaces.places.checkout(repo)) {
        // A clone has been deleted with the cache, and only what was pushed is left.
        return match branch
            .known
            .pushed
            .as_ref()
            .or(branch.known.pushing.as_ref())
        {
            Some(_) => Err(refusal(
                &branch,
                "has been pushed",
                name,
                &branch.known.commits,
            )),
            None => Ok(None),
        };
    }
    let tip = branch.branches.tip(name)?;
    // After a crash, git may have made a commit that the journal does not know.
    let stage = workspaces.stage_folder(repo);
    if let Some(made) = Stage::last_commit(&stage, workspaces.places.checkout(repo))?
        && !branch.known.commits.contains(&made)
        && let Some(tip) = &tip
        && branch.branches.holds(tip, &made)?
    {
        branch.known.commits.push(made);
    }
    if branch.known.commits.is_empty() {
        return Ok(None);
    }
    refuse_delivered(&branch)?;
    let Some(from) = tip.filter(|tip| *tip != start.commit) else {
        return Ok(None);
    };
    if !branch.is_own(&from)? {
        let id = &state.header.id;
        bail!(Failed(anyhow!(
            "nothing was undone, since flow cannot find the run's commit on {name}, which has been \
             rewritten or made anew; `flow diff {id}` shows what to revert by hand"
        )));
    }

    let own = &branch.known.commits;
    let mut to = from.clone();
    let mut commits = Vec::new();
    while own.contains(&to) {
        let parent = branch.branches.commit(&format!("{to}^"))?;
        commits.push(to);
        to = parent.context("the run's commit has no parent")?;
    }
    if let Some(left) = branch.held_by(&to)?.last() {
        let cause = match own.contains(left) {
            true => "is no longer at the tip",
            false => "has been rebased or amended",
        };
        return Err(refusal(&branch, cause, name, &branch.held_by(&from)?));
    }
    branch.branches.refuse_checked_out(name).map_err(Failed)?;
    // A run whose base was pruned has built on the commit that took its place.
    let mut is_at_base = to == start.commit;
    if !is_at_base && start.base.is_some() {
        for (_, tip) in branch.merge_targets()? {
            is_at_base |= branch.branches.contains(&tip, &to)?;
        }
    }
    let is_emptied = start.is_new && is_at_base;
    Ok(Some(BranchReset {
        branches: branch.branches,
        from,
        to: (!is_emptied).then_some(to),
        commits,
    }))
}

/// Taking a commit off the branch would not take it out of a remote, or out of the base.
fn refuse_delivered(branch: &RunBranch) -> Result<()> {
    let RunBranch {
        branches,
        name,
        known,
        ..
    } = branch;
    let targets = branch.merge_targets()?;
    for commit in known.commits.iter().rev() {
        for (target, tip) in &targets {
            if branch.find(commit, tip)?.is_some() {
                let cause = format!("has been merged into {target}");
                return Err(refusal(branch, &cause, target, &branch.held_by(tip)?));
            }
        }
        // After a crash, the remote-tracking branches may lag behind the journal.
        let mut is_pushed = branches.commit(commit)?.is_some() && branches.is_pushed(commit)?;
        for sent in known.pushed.iter().chain(&known.pushing) {
            is_pushed |= sent == commit || branches.holds(sent, commit)?;
        }
        if is_pushed {
            let held = branches.tip(name)?.map(|tip| branch.held_by(&tip));
            let held = held.transpose()?.filter(|held| !held.is_empty());
            let commits = held.as_ref().unwrap_or(&known.commits);
            return Err(refusal(branch, "has been pushed", name, commits));
        }
    }
    Ok(())
}

/// `commits` are the run's as the branch `place` has them, the oldest first.
fn refusal(branch: &RunBranch, cause: &str, place: &str, commits: &[String]) -> anyhow::Error {
    // Reverting a merge would take out other people's changes, and leave the run's.
    let is_merge =
        |commit: &String| matches!(branch.branches.commit(&format!("{commit}^2")), Ok(Some(_)));
    let newest_first: Vec<&str> = commits.iter().rev().map(String::as_str).collect();
    let advice = match commits.iter().any(is_merge) {
        true => "the run has made a merge, so take out by hand what `flow diff` shows".into(),
        false => format!("use `git revert {}` on {place}", newest_first.join(" ")),
    };
    let name = branch.name;
    Failed(anyhow!(
        "nothing was undone, since the run's commit on {name} {cause}; {advice}"
    ))
    .into()
}
