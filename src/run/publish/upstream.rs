//! How the run's branch, and the base of its pull request, stand on the remote.

use crate::engine::State;
use crate::forge::{GitRemote, RemoteBranches, Remotes};
use crate::git::Git;
use crate::model::{BranchStart, Problem, Ticket};
use crate::process::Launcher;
use crate::run::branch::RunBranch;
use crate::workspace::{Branches, LockNote};
use anyhow::{Context, Result, bail, ensure};
use std::path::PathBuf;

#[derive(Clone)]
pub struct Upstream {
    root: PathBuf,
    pub remotes: Remotes,
    pub base: RemoteTip,
    /// `None` until the run's branch has been pushed.
    pub branch: Option<RemoteTip>,
    /// The tips of all the branches that were listed.
    pub tips: Vec<String>,
}

/// A branch of a remote, whose commit need not have been fetched.
#[derive(Clone, PartialEq)]
pub struct RemoteTip {
    pub remote: String,
    pub branch: String,
    pub commit: String,
}

impl RemoteTip {
    pub fn name(&self) -> String {
        format!("{}/{}", self.remote, self.branch)
    }
}

impl Upstream {
    /// Asks the remotes, and writes nothing. It fails if the run's branch is one that others build on.
    pub async fn list(state: &State, start: &BranchStart, launcher: &Launcher) -> Result<Self> {
        let name = state.branch_name();
        let root = &state.header.facts(&start.repo).root;
        let (remotes, bases) = remotes_and_bases(&Git::at(root), state, start)?;
        let remote = |name| GitRemote {
            name,
            root,
            launcher,
        };
        let asked: Vec<&str> = bases.iter().map(String::as_str).chain([name]).collect();
        let at_target = remote(&remotes.target).list(&asked).await?;
        let at_push = if remotes.push == remotes.target {
            at_target.clone()
        } else {
            remote(&remotes.push).list(&[name]).await?
        };
        let base = pick_base(&bases, &at_target, &remotes.target)?;
        ensure!(
            name != base && at_push.default.as_deref() != Some(name),
            "flow never pushes to `{name}`, which pull requests are against; give another --branch-name"
        );
        let tip = |listing: &RemoteBranches, remote: &str, branch: &str| {
            listing.tips.get(branch).map(|commit| RemoteTip {
                remote: remote.into(),
                branch: branch.into(),
                commit: commit.clone(),
            })
        };
        let base = tip(&at_target, &remotes.target, &base)
            .with_context(|| format!("{} has no commit on `{base}`", remotes.target))?;
        let branch = tip(&at_push, &remotes.push, name);
        let tips = at_target.tips.into_values();
        Ok(Self {
            root: root.clone(),
            tips: tips.chain(branch.clone().map(|it| it.commit)).collect(),
            remotes,
            base,
            branch,
        })
    }

    /// Fetches the base and the branch, unless their remote-tracking branches are up to date.
    pub async fn fetch(&self, note: &LockNote, launcher: &Launcher) -> Result<()> {
        let root = &self.root;
        let branches = Branches::of(root);
        for tip in self.branch.iter().chain([&self.base]) {
            let to = format!("refs/remotes/{}", tip.name());
            if branches.commit(&to)?.as_ref() == Some(&tip.commit) {
                continue;
            }
            let remote = GitRemote {
                name: &tip.remote,
                root,
                launcher,
            };
            let from = format!("refs/heads/{}", tip.branch);
            note.write(root, &[&to])?;
            let fetched = remote.fetch(&from, &to).await;
            note.close(fetched.is_ok())?;
            // A run that fetches at the same moment may hold the ref's lock. The commit is enough.
            if branches.commit(&tip.commit)?.is_none() {
                fetched?;
                bail!("{} was rewritten while flow fetched it", tip.name());
            }
        }
        Ok(())
    }

    /// Gives the remote's branch if others have added commits to it that `ours` lacks. It fails if
    /// either side has been rewritten, since a merge would then bring back what someone took out.
    pub fn added_to(&self, ours: &str, branch: &RunBranch) -> Result<Option<&RemoteTip>> {
        let branches = &branch.branches;
        let Some(theirs) = &self.branch else {
            return Ok(None);
        };
        let is_fetched = branches.commit(&theirs.commit)?.is_some();
        let is_theirs = |commit| anyhow::Ok(!is_fetched || branches.holds(&theirs.commit, commit)?);
        if !branches.holds(ours, &theirs.commit)? {
            for shared in branch.shared_commits() {
                if branches.holds(ours, shared)? && is_theirs(shared)? {
                    return Ok(Some(theirs));
                }
            }
        } else {
            match branch.last_on_remote() {
                Some(last) if branches.holds(ours, last)? && !is_theirs(last)? => {}
                _ => return Ok(None),
            }
        }
        let name = branch.name;
        let problem = Problem::new(format!(
            "the branch {name} has another history on {}, and flow never forces a push",
            theirs.remote
        ));
        bail!(problem.help(format!(
            "to go on from the remote's, rename yours with `git branch -m {name} {name}-old` if you \
             have one, and start a run with `--branch-name {name}`"
        )))
    }
}

/// Gives the remotes and the base's possible names there. An empty list means the default branch.
pub fn remotes_and_bases(
    git: &Git,
    state: &State,
    start: &BranchStart,
) -> Result<(Remotes, Vec<String>)> {
    if let Some(Ticket::PullRequest { base, remote, .. }) = &state.header.ticket {
        let push = remote.clone().context(
            "the pull request is from someone else's fork, so flow does not push its branch",
        )?;
        if start.repo.is_project() {
            let remotes = Remotes {
                push,
                ..Remotes::of_checkout(git)?
            };
            return Ok((remotes, vec![base.clone()]));
        }
    }
    let from = start.base.as_deref().unwrap_or_default();
    if let Some(local) = from.strip_prefix("refs/heads/") {
        // git fails for a key that is not set.
        let tracked = git
            .text(&["config", "--get", &format!("branch.{local}.merge")])
            .ok();
        let tracked = tracked
            .as_deref()
            .and_then(|full| full.strip_prefix("refs/heads/"));
        let bases = [local].into_iter().chain(tracked).map(String::from);
        return Ok((Remotes::of(git, local)?, bases.collect()));
    }
    match from
        .strip_prefix("refs/remotes/")
        .and_then(|short| short.split_once('/'))
    {
        Some((remote, branch)) => Ok((Remotes::with_target(git, remote), vec![branch.into()])),
        None => Ok((Remotes::of_checkout(git)?, Vec::new())),
    }
}

fn pick_base(bases: &[String], listing: &RemoteBranches, remote: &str) -> Result<String> {
    if let Some(base) = bases.iter().find(|base| listing.tips.contains_key(*base)) {
        return Ok(base.clone());
    }
    match (bases.first(), &listing.default) {
        (None, Some(default)) => Ok(default.clone()),
        (None, None) => bail!("{remote} has no default branch; name a base with --start-at"),
        (Some(base), _) => bail!(
            Problem::new(format!(
                "{remote} has no branch `{base}` for a pull request to be against"
            ))
            .help(format!("push it, or give `--start-at {remote}/BRANCH`"))
        ),
    }
}
