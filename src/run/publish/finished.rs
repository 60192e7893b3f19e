//! Refuses more work on a pull request that has been merged or closed.

use super::upstream::remotes_and_bases;
use crate::config::Config;
use crate::engine::{BranchState, State};
use crate::forge::{Forge, refusal_of_finished};
use crate::git::Git;
use crate::model::{BranchStart, Problem, PullRequest, PullRequestState, RepoId, Ticket};
use crate::process::Launcher;
use crate::run::runtime::with_launcher;
use crate::run::start::forge_settings;
use crate::store::pull_requests;
use anyhow::{Result, bail};

/// Gives the pull request that the run has opened in a repo, or that it follows up.
pub fn pull_request_of(state: &State, repo: &RepoId) -> Option<PullRequest> {
    match &state.header.ticket {
        Some(Ticket::PullRequest { number, url, .. }) if repo.is_project() => Some(PullRequest {
            number: *number,
            url: url.clone(),
        }),
        _ => state.branches.get(repo)?.pull_request.clone(),
    }
}

pub async fn forge_of(
    state: &State,
    start: &BranchStart,
    config: &Config,
    launcher: &Launcher,
) -> Result<Forge> {
    let root = &state.header.facts(&start.repo).root;
    let (remotes, _) = remotes_and_bases(&Git::at(root), state, start)?;
    Forge::of(root, &remotes, forge_settings(config), launcher).await
}

/// Asks the forge, and gives a refusal if the run has a pull request there that is no longer open.
pub async fn refusal_in(
    state: &State,
    start: &BranchStart,
    config: &Config,
    launcher: &Launcher,
) -> Result<Option<Problem>> {
    let Some(PullRequest { number, url }) = pull_request_of(state, &start.repo) else {
        return Ok(None);
    };
    let forge = forge_of(state, start, config, launcher).await?;
    let seen = forge.state(number, state.branch_name()).await?;
    pull_requests::note_seen(&url, seen);
    Ok((seen != PullRequestState::Open).then(|| refusal_of_finished(number, seen)))
}

/// Of several repos, one that can still take work is enough, and the delivery skips the others.
pub fn refuse_finished(state: &State, config: &Config) -> Result<()> {
    let is_unproposed = |(repo, known): (&RepoId, &BranchState)| {
        !known.commits.is_empty() && pull_request_of(state, repo).is_none()
    };
    if state.branches.iter().any(is_unproposed) {
        return Ok(());
    }
    let starts = state.header.branch.iter().flat_map(|branch| &branch.starts);
    with_launcher(async |launcher| {
        let mut refusal = None;
        for start in starts.filter(|start| pull_request_of(state, &start.repo).is_some()) {
            refusal = refusal_in(state, start, config, launcher).await?;
            if refusal.is_none() {
                break;
            }
        }
        match refusal {
            Some(refusal) => bail!(refusal),
            None => Ok(()),
        }
    })
}
