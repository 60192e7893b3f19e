//! Takes a run's commits off its branch.

use crate::attempt::Workspaces;
use crate::engine::State;
use crate::model::{Branch, BranchStart};
use crate::run::Failed;
use crate::workspace::{Branches, Stage};
use anyhow::{Context, Result, anyhow, bail};

/// The change to one repo's branch.
struct Retreat {
    branches: Branches,
    from: String,
    /// `None` removes a branch that the run has made.
    to: Option<String>,
    commits: Vec<String>,
}

/// Gives the commits that it has taken off. Every repo is looked at before any is changed.
pub fn take_commits_off(
    state: &State,
    branch: &Branch,
    workspaces: &Workspaces,
) -> Result<Vec<String>> {
    let mut retreats = Vec::new();
    for start in &branch.starts {
        retreats.extend(plan(state, &branch.name, start, workspaces)?);
    }
    let mut taken = Vec::new();
    for retreat in retreats {
        let Retreat {
            branches,
            from,
            to,
            commits,
        } = retreat;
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

/// `None` if the branch has none of the run's commits.
fn plan(
    state: &State,
    name: &str,
    start: &BranchStart,
    workspaces: &Workspaces,
) -> Result<Option<Retreat>> {
    let repo = start.repo.as_deref();
    let branches = Branches::of(workspaces.places.checkout(repo));
    let known = state.branches.get(&start.repo);
    let mut own = known.map(|known| known.commits.clone()).unwrap_or_default();
    own.extend(Stage::last_commit(&workspaces.stage_folder(repo)));
    let Some(from) = branches.tip(name)? else {
        return Ok(None);
    };

    // After a crash, the repo's own picture of the remote may lag behind the journal.
    let is_pushed = |commit: &str| {
        for sent in known
            .iter()
            .flat_map(|known| known.pushed.iter().chain(&known.pushing))
        {
            if branches.holds(sent, commit)? {
                return Ok(true);
            }
        }
        branches.is_pushed(commit)
    };
    let mut to = from.clone();
    let mut commits = Vec::new();
    while own.contains(&to) && !is_pushed(&to)? {
        let parent = branches.commit(&format!("{to}^"))?;
        commits.push(to);
        to = parent.context("the run's commit has no parent")?;
    }
    if commits.is_empty() {
        for commit in &own {
            if branches.holds(&from, commit)? {
                let cause = if *commit == from || is_pushed(commit)? {
                    "has been pushed"
                } else {
                    "is no longer at the tip"
                };
                bail!(Failed(anyhow!(
                    "nothing was undone, since the run's commit on {name} {cause}; use `git revert {commit}`"
                )));
            }
        }
        return Ok(None);
    }
    branches.refuse_checked_out(name).map_err(Failed)?;
    let is_emptied = start.is_new && to == start.commit;
    Ok(Some(Retreat {
        branches,
        from,
        to: (!is_emptied).then_some(to),
        commits,
    }))
}
