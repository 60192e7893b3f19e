//! A run on a branch goes by the stack, checks and install of the commit that it starts at, since
//! its tree has that commit's files and not the checkout's.

use crate::config::{Config, gather_facts_at};
use crate::git::Git;
use crate::model::{BranchStart, Facts, Header, RepoId, Ticket};
use crate::workspace::Branches;
use anyhow::Result;
use rayon::prelude::*;
use std::path::Path;

/// `--from-pr` keeps the head of each fork that it has fetched below this name.
pub const FORK_REFS: &str = "refs/flow/pulls";

/// Replaces the facts of each repo whose checkout is not at the commit that the run starts at. With
/// `has_uncommitted`, the project's checkout counts as such in any case.
pub fn gather_facts_at_starts(
    header: &mut Header,
    config: &Config,
    has_uncommitted: bool,
) -> Result<()> {
    let Some(branch) = header.branch.clone() else {
        return Ok(());
    };
    let is_from_fork = header.ticket.as_ref().is_some_and(Ticket::is_from_fork);
    let commit_to_read = |start: &BranchStart| {
        let is_project = start.repo.is_project();
        let Some(facts) = facts_of(header, &start.repo).filter(|_| !(is_project && is_from_fork))
        else {
            return Ok(None);
        };
        let branches = Branches::of(&facts.root);
        if branches.commit("HEAD")?.as_ref() == Some(&start.commit) {
            return Ok((is_project && has_uncommitted).then(|| start.commit.clone()));
        }
        // By the time of a resume, git may have dropped a commit that was rewritten.
        let commit = match branches.commit(&start.commit)? {
            None => branches.tip(&branch.name)?,
            found => found,
        };
        match commit {
            Some(commit) if !holds_strangers_work(&facts.root, &commit)? => Ok(Some(commit)),
            _ => anyhow::Ok(None),
        }
    };
    let commits = branch.starts.par_iter().map(commit_to_read);
    let commits = commits.collect::<Result<Vec<_>>>()?;
    for (start, commit) in branch.starts.iter().zip(commits) {
        let Some(commit) = commit else { continue };
        let facts = match &start.repo {
            RepoId::Project => &mut header.project,
            RepoId::Named(name) => &mut header.repos[name],
        };
        *facts = gather_facts_at(&commit, &start.repo, facts, config)?;
    }
    Ok(())
}

/// Gives `None` for a repo that a resumed run can no longer reach.
fn facts_of<'a>(header: &'a Header, repo: &RepoId) -> Option<&'a Facts> {
    match repo {
        RepoId::Project => Some(&header.project),
        RepoId::Named(name) => header.repos.get(name),
    }
}

/// Whether `commit` builds on a fork's pull request that no branch has taken in, other than flow's.
fn holds_strangers_work(root: &Path, commit: &str) -> Result<bool> {
    let git = Git::at(root);
    let heads = git.text(&[
        "for-each-ref",
        "--format=%(objectname)",
        "--merged",
        commit,
        FORK_REFS,
    ])?;
    if heads.is_empty() {
        return Ok(false);
    }
    let mut list = vec!["rev-list", "--max-count=1"];
    list.extend(heads.lines());
    list.extend(["--not", "--exclude=flow/*", "--branches"]);
    list.extend(["--exclude=*/flow/*", "--remotes"]);
    Ok(!git.text(&list)?.is_empty())
}
