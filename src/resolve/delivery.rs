//! The words with which a run on a branch delivers its work.

use super::{Resolver, account, context};
use crate::text::{excerpt, printable};
use anyhow::{Context, Result};
use std::path::PathBuf;

const SUBJECT: usize = 72;

/// The playbook's `commit`, or else the one that a writer has proposed, or else the first line of
/// the task, which for a follow-up is its note.
pub fn commit_message(resolver: Resolver, repo: Option<&str>) -> Result<String> {
    let template = &resolver.definition.plan().keys.commit;
    let message = context::render_for_delivery(resolver, repo, template)
        .context("the playbook's `commit` cannot be rendered")?;
    let message = match message.trim() {
        "" => account::message(resolver, repo)?,
        _ => Some(message),
    };
    if let Some(message) = message {
        return Ok(for_others(resolver, &message));
    }
    let state = resolver.state;
    let header = &state.header;
    let follow_up = state.follow_up.as_ref();
    let has_commits = state
        .branches
        .values()
        .any(|branch| !branch.commits.is_empty());
    let note = follow_up
        .filter(|_| has_commits)
        .map(|follow_up| &follow_up.note);
    let task = without_local_paths(resolver, note.unwrap_or(&header.task));
    Ok(match task.trim().lines().next() {
        Some(line) => printable(&excerpt(line, SUBJECT)),
        None => format!("Run the playbook {}", header.playbook),
    })
}

/// Empty if the playbook has no `pull_request`.
pub fn pull_request_body(resolver: Resolver, repo: Option<&str>) -> Result<String> {
    let template = &resolver.definition.plan().keys.pull_request;
    let body = context::render_for_delivery(resolver, repo, template)
        .context("the playbook's `pull_request` cannot be rendered")?;
    Ok(for_others(resolver, &body))
}

fn for_others(resolver: Resolver, text: &str) -> String {
    printable(without_local_paths(resolver, text).trim())
}

/// A path in the run's folder or in one of its trees becomes relative, and one in the user's home
/// begins with `~`.
fn without_local_paths(resolver: Resolver, text: &str) -> String {
    let state = resolver.state;
    let mut text = text.replace(&format!("{}/", resolver.folder().dir.display()), "");
    if let Ok(cache) = crate::model::cache_folder() {
        let worktrees = regex::escape(&cache.join("worktrees").to_string_lossy());
        if let Ok(worktree) = regex::Regex::new(&format!(r"{worktrees}/[^/]+/\d+/[^/\s]+/?")) {
            text = worktree.replace_all(&text, "").into_owned();
        }
    }
    let roots = state.header.roots().map(|root| (root.into(), "", "."));
    let home = std::env::home_dir().map(|home| (home, "~/", "~"));
    let folders: Vec<(PathBuf, &str, &str)> = roots.chain(home).collect();
    // A folder as short as `/app` is too likely to be meant as something else.
    for (folder, below, itself) in folders
        .iter()
        .filter(|(folder, ..)| folder.iter().count() > 2)
    {
        let folder = folder.to_string_lossy();
        text = text
            .replace(&format!("{folder}/"), below)
            .replace(&*folder, itself);
    }
    text
}
