//! Where one repo's branch would be published, and whether it may be.

use crate::config::Config;
use crate::engine::State;
use crate::forge::{Forge, GitRemote, RemoteBranches, Remotes};
use crate::git::Git;
use crate::model::{BranchStart, Problem, Ticket};
use crate::process::Launcher;
use crate::run::branch::{RunBranch, check_commit_exists};
use crate::run::start::forge_settings;
use crate::text::count;
use anyhow::{Context, Result, bail, ensure};

pub struct PushTarget {
    pub forge: Forge,
    /// The remote that the branch is pushed to.
    pub remote: String,
    pub base: String,
    /// The tip of the local branch.
    pub commit: String,
    /// Whether the remote's branch already contains `commit`.
    pub is_pushed: bool,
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
        let (remotes, bases) = remotes_and_bases(&git, state, start)?;
        let forge = Forge::of(root, &remotes, forge_settings(config), launcher).await?;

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
        let theirs = at_push.tips.get(name);
        let is_pushed = match theirs {
            None => false,
            // Others may have built on the pushed commit, with commits that are not fetched.
            Some(_) if known.pushed.as_ref() == Some(&commit) => true,
            Some(theirs) => branches.holds(theirs, &commit)?,
        };
        if let Some(theirs) = theirs.filter(|_| !is_pushed) {
            let remote = &remotes.push;
            ensure!(
                branches.holds(&commit, theirs)?,
                Problem::new(format!(
                    "the branch {name} has moved on {remote}, and flow never forces a push"
                ))
                .help("fetch it, and merge it into any work that you have on that branch")
            );
        }
        if !is_pushed {
            let tips = at_target.tips.values().chain(theirs);
            let mut unpushed = unpushed(&git, &commit, &remotes, tips)?;
            let measured = branch.measured_commits(&commit)?;
            unpushed.retain(|commit| !measured.contains(commit));
            ensure!(
                unpushed.is_empty(),
                would_publish(unpushed.len(), &remotes, &base)
            );
        }
        Ok(Self {
            forge,
            remote: remotes.push,
            base,
            commit,
            is_pushed,
        })
    }
}

/// Gives the remotes and the base's possible names there. An empty list means the default branch.
pub(super) fn remotes_and_bases(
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
