//! Publishes each repo that has a commit. Every part may be done again after a crash.

use super::destination::Destination;
use super::push::push;
use crate::engine::State;
use crate::forge::Proposal;
use crate::git::Git;
use crate::model::{Event, Ticket};
use crate::process::Launcher;
use crate::resolve::pull_request_body;
use crate::run::dispatcher::Dispatcher;
use anyhow::Result;

pub async fn publish_all(dispatcher: &Dispatcher, launcher: &Launcher) -> Result<()> {
    let recorder = dispatcher.recorder();
    let outline = recorder.read(outline);
    let Some(branch) = &outline.header.branch else {
        return Ok(());
    };
    let body = dispatcher.resolve(pull_request_body)?;
    let config = dispatcher.config();
    let mut destinations = Vec::new();
    for start in &branch.starts {
        if !outline.branches[&start.repo].commits.is_empty() {
            let found = Destination::find(&outline, &branch.name, start, config, launcher).await?;
            destinations.push((&start.repo, found));
        }
    }
    for (repo, destination) in &destinations {
        push(dispatcher, repo, &branch.name, destination, launcher).await?;
    }

    // All but the last come again, to link those that were opened after them.
    let earlier = &destinations[..destinations.len().saturating_sub(1)];
    for &(repo, ref destination) in destinations.iter().chain(earlier) {
        let proposal = recorder.read(|state| proposal(state, repo, &destination.base, &body))?;
        let pull_request = destination
            .forge
            .propose(&recorder.run.id, &proposal)
            .await?;
        if recorder.read(|state| state.branches[repo].pull_request.as_ref() != Some(&pull_request))
        {
            recorder.record(Event::Proposed {
                repo: repo.clone(),
                pull_request,
            })?;
        }
    }
    Ok(())
}

/// The parts of the state that publishing goes by. The whole cannot be held while a forge is asked.
fn outline(state: &State) -> State {
    let mut outline = State::default();
    outline.header = state.header.clone();
    outline.branches = state.branches.clone();
    outline
}

/// With no `body`, it has that of the run's first commit.
fn proposal(state: &State, repo: &Option<String>, base: &str, body: &str) -> Result<Proposal> {
    let git = Git::at(&state.header.facts(repo.as_deref()).root);
    let commit = &state.branches[repo].commits[0];
    let message = git.text(&[
        "log",
        "-1",
        "--no-show-signature",
        "--format=%s%n%b",
        commit,
        "--",
    ])?;
    let (title, commits_body) = message.split_once('\n').unwrap_or((&message, ""));
    let body = if body.is_empty() { commits_body } else { body };

    let mut paragraphs = vec![body.trim().to_owned()];
    let others = state.pull_requests().filter(|(other, _)| *other != repo);
    paragraphs.extend(others.map(|(_, other)| format!("Goes with {}", other.url)));
    if let Some(Ticket::Issue { name, url, .. }) = &state.header.ticket {
        // In another repo the number would close one of its own issues.
        let line = match repo {
            None => Some(format!("Closes {name}")),
            Some(_) => url.as_ref().map(|url| format!("For {url}")),
        };
        paragraphs.extend(line.filter(|line| !body.lines().any(|other| other == line)));
    }
    Ok(Proposal {
        branch: state.header.branch.clone().unwrap_or_default().name,
        base: base.into(),
        title: title.into(),
        body: paragraphs.join("\n\n"),
    })
}
