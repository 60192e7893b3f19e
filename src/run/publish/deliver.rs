//! Publishes each repo that has a commit. Every part may be done again after a crash.

use super::finished::refusal_in;
use super::push::push;
use super::replies::reply;
use super::target::PushTarget;
use crate::engine::State;
use crate::forge::{Proposal, without_invisible};
use crate::model::{BranchStart, Event, RepoId, Ticket};
use crate::process::Launcher;
use crate::resolve::{proof_caveat, pull_request_body, with_proof};
use crate::run::branch::{
    RunBranch, RunTrees, check_all_delivered, record_repo_failure, secrets_of,
};
use crate::run::drive::dispatcher::Dispatcher;
use crate::workspace::Branches;
use anyhow::{Result, bail};

/// Above this number, pull requests do not link each other, since the links grow quadratically.
const MAX_LINKED: usize = 10;

struct Publisher<'a> {
    dispatcher: &'a Dispatcher,
    trees: &'a RunTrees,
    launcher: &'a Launcher,
    snapshot: State,
    are_linked: bool,
}

/// `is_whole` says that the run has no work but that in `starts`.
pub async fn publish_all(
    dispatcher: &Dispatcher,
    trees: &RunTrees,
    starts: &[BranchStart],
    is_whole: bool,
    launcher: &Launcher,
) -> Result<()> {
    let recorder = dispatcher.recorder();
    let snapshot = recorder.read(State::only_branches);
    let changed = snapshot
        .branches
        .values()
        .filter(|known| !known.commits.is_empty());
    let publisher = Publisher {
        dispatcher,
        trees,
        launcher,
        are_linked: changed.count() <= MAX_LINKED,
        snapshot,
    };
    let known = |start: &BranchStart| &publisher.snapshot.branches[&start.repo];
    let is_proposed =
        |start: &BranchStart| recorder.read(|state| state.branches[&start.repo].is_proposed);
    let mut last = None;
    for start in starts {
        let known = known(start);
        if known.commits.is_empty() || known.refusal.is_some() || known.is_proposed {
            continue;
        }
        let published = publisher.publish(start).await;
        if record_repo_failure(recorder, launcher, &start.repo, published)?.is_some() {
            last = Some(start);
        }
    }

    if let Some(start) = starts.iter().find(|start| start.repo.is_project()) {
        let replied = reply(dispatcher, &publisher.snapshot, start, launcher).await;
        record_repo_failure(recorder, launcher, &start.repo, replied)?;
    }

    // Earlier pull requests are published again, to link those opened after them. If none is new,
    // this pass repairs what a crash has left out.
    let is_complete = is_whole && recorder.read(check_all_delivered).is_ok();
    if !publisher.are_linked || (last.is_none() && !is_complete) {
        return Ok(());
    }
    for start in starts {
        if Some(start) != last && is_proposed(start) {
            let published = publisher.publish(start).await;
            record_repo_failure(recorder, launcher, &start.repo, published)?;
        }
    }
    Ok(())
}

impl Publisher<'_> {
    async fn publish(&self, start: &BranchStart) -> Result<()> {
        let Self {
            dispatcher,
            launcher,
            ..
        } = *self;
        let recorder = dispatcher.recorder();
        let repo = &start.repo;
        let name = self.snapshot.branch_name();
        match refusal_in(&self.snapshot, start, dispatcher.config(), launcher).await? {
            // All of the work has reached the pull request before it was merged or closed.
            Some(_) if self.snapshot.branches[repo].is_proposed => return Ok(()),
            Some(refusal) => bail!(refusal),
            None => {}
        }
        let secrets = secrets_of(dispatcher, repo).await?;
        let body = dispatcher.resolve(|resolver| pull_request_body(resolver, repo, &secrets))?;
        let config = dispatcher.config();
        let target = PushTarget::find(&self.snapshot, name, start, config, launcher).await?;
        if !target.is_pushed {
            self.trees.fill(dispatcher, repo, launcher).await?;
        }
        let message = first_message(&self.snapshot, start, &target.commit)?;
        let message = secrets.mask(&without_invisible(&message));
        push(dispatcher, repo, name, &target, launcher).await?;

        let (title, commits_body) = message.split_once('\n').unwrap_or((&message, ""));
        let body = if body.is_empty() { commits_body } else { &body };
        let body = dispatcher.resolve(|resolver| with_proof(resolver, repo, &secrets, body));
        let base = &target.base;
        let proposal = Proposal {
            caveat: dispatcher.resolve(|resolver| proof_caveat(resolver, repo, &secrets)),
            ..recorder.read(|state| proposal(state, repo, base, title, &body, self.are_linked))
        };
        let mut notices = Vec::new();
        let pull_request = target
            .forge
            .propose(&recorder.run.id, &proposal, &mut notices)
            .await?;
        recorder.warn_all(notices)?;
        let is_known = recorder.read(|state| {
            let known = &state.branches[repo];
            known.is_proposed && known.pull_request.as_ref() == Some(&pull_request)
        });
        if is_known {
            return Ok(());
        }
        recorder.record(Event::Proposed {
            repo: repo.clone(),
            pull_request,
        })
    }
}

/// Gives the subject and the body of the run's first commit, as the branch has it at `tip`.
fn first_message(state: &State, start: &BranchStart, tip: &str) -> Result<String> {
    let held = RunBranch::of(state, start).held_by(tip)?;
    let commit = held.first().map_or(tip, String::as_str);
    Branches::of(&state.header.facts(&start.repo).root).message(commit)
}

fn proposal(
    state: &State,
    repo: &RepoId,
    base: &str,
    title: &str,
    body: &str,
    is_linked: bool,
) -> Proposal {
    let mut paragraphs = vec![body.trim().to_owned()];
    if is_linked {
        let others = state
            .branches
            .pull_requests()
            .filter(|(other, _)| *other != repo);
        paragraphs.extend(others.map(|(_, other)| format!("Goes with {}", other.url)));
    }
    if let Some(Ticket::Issue { name, url, .. }) = &state.header.ticket {
        // In another repo, "Closes" with this number would close that repo's own issue.
        let line = match repo {
            RepoId::Project => Some(format!("Closes {name}")),
            RepoId::Named(_) => url.as_ref().map(|url| format!("For {url}")),
        };
        paragraphs.extend(line.filter(|line| !body.lines().any(|other| other == line)));
    }
    Proposal {
        branch: state.branch_name().into(),
        base: base.into(),
        title: title.into(),
        body: paragraphs.join("\n\n"),
        caveat: None,
    }
}
