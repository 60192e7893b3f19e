//! Where one repo's branch would be published, and whether it may be.

use super::upstream::Upstream;
use crate::config::Config;
use crate::engine::State;
use crate::forge::{Forge, Remotes};
use crate::git::Git;
use crate::model::{BranchStart, Problem};
use crate::process::Launcher;
use crate::run::branch::{RunBranch, check_commit_exists};
use crate::run::start::forge_settings;
use crate::text::count;
use anyhow::{Result, ensure};

pub struct PushTarget {
    pub forge: Forge,
    /// The remote that the branch is pushed to.
    pub remote: String,
    pub base: String,
    /// The tip of the local branch.
    pub commit: String,
    /// Whether the remote's branch already contains `commit`.
    pub is_pushed: bool,
    /// Whether others have added commits to the remote's branch, which must be merged first.
    pub is_overtaken: bool,
}

impl PushTarget {
    /// Finds where to push, and fails if flow can tell that publishing would. It writes nothing.
    pub async fn find(
        state: &State,
        name: &str,
        start: &BranchStart,
        config: &Config,
        launcher: &Launcher,
    ) -> Result<Self> {
        let root = &state.header.facts(&start.repo).root;
        let git = Git::at(root);
        let upstream = Upstream::list(state, start, launcher).await?;
        let remotes = &upstream.remotes;
        let forge = Forge::of(root, remotes, forge_settings(config), launcher).await?;
        let base = upstream.base.branch.clone();

        let branch = RunBranch::of(state, start);
        let RunBranch {
            branches, known, ..
        } = &branch;
        let last = known.commits.last();
        if last.is_some() {
            branch.check_own()?;
        }
        let commit = match (branches.tip(name)?, last) {
            (Some(tip), _) => tip,
            (None, Some(last)) => {
                check_commit_exists(state, start, last)?;
                last.clone()
            }
            (None, None) => start.commit.clone(),
        };
        let theirs = upstream.branch.as_ref().map(|tip| &tip.commit);
        let is_pushed = match theirs {
            None => false,
            // Others may have built on the pushed commit, with commits that are not fetched.
            Some(_) if known.pushed.as_ref() == Some(&commit) => true,
            Some(theirs) => branches.holds(theirs, &commit)?,
        };
        let is_overtaken = !is_pushed && upstream.added_to(&commit, &branch)?.is_some();
        if !is_pushed {
            let mut unpushed = unpushed(&git, &commit, remotes, upstream.tips.iter())?;
            let measured = branch.measured_commits(&commit)?;
            unpushed.retain(|commit| !measured.contains(commit));
            ensure!(
                unpushed.is_empty(),
                would_publish(unpushed.len(), remotes, &base)
            );
        }
        Ok(Self {
            forge,
            remote: remotes.push.clone(),
            base,
            commit,
            is_pushed,
            is_overtaken,
        })
    }
}

/// Lists the commits up to `commit` that are on neither remote. `tips` need not be fetched.
fn unpushed<'a>(
    git: &Git,
    commit: &str,
    remotes: &Remotes,
    tips: impl Iterator<Item = &'a String>,
) -> Result<Vec<String>> {
    let fetched = [&remotes.target, &remotes.push].map(|name| format!("--remotes={name}"));
    let mut args = vec!["rev-list", "--ignore-missing", commit, "--not"];
    args.extend(fetched.iter().map(String::as_str));
    let tips: Vec<&str> = tips.map(String::as_str).collect();
    args.extend(tips);
    args.push("--");
    Ok(git.text(&args)?.lines().map(String::from).collect())
}

fn would_publish(commits: usize, remotes: &Remotes, base: &str) -> Problem {
    let Remotes { target, push } = remotes;
    let commits = count(commits, "commit");
    Problem::new(format!(
        "the pull request would also publish {commits} that {push} lacks"
    ))
    .help(format!(
        "push first, or start a run with `--start-at {target}/{base}`"
    ))
}
