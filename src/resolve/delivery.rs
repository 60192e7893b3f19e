//! The words with which a run on a branch delivers its work.

use super::{Resolver, context};
use crate::document::Key;
use crate::text::{excerpt, printable};
use anyhow::{Context, Result};
use std::path::PathBuf;

const SUBJECT: usize = 72;

/// The playbook's `commit`, or else the first line of the task, or of the note for a follow-up.
pub fn commit_message(resolver: Resolver) -> Result<String> {
    let template = &resolver.definition.plan().keys.commit;
    let message =
        render(resolver, template).context("the playbook's `commit` cannot be rendered")?;
    if !message.is_empty() {
        return Ok(message);
    }
    let header = &resolver.state.header;
    let follow_up = resolver.state.follow_up.as_ref();
    let has_commits = resolver
        .state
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
pub fn pull_request_body(resolver: Resolver) -> Result<String> {
    let template = &resolver.definition.plan().keys.pull_request;
    render(resolver, template).context("the playbook's `pull_request` cannot be rendered")
}

fn render(resolver: Resolver, template: &Key<String>) -> Result<String> {
    let text = context::render_outside_steps(resolver, None, template)?;
    Ok(printable(without_local_paths(resolver, &text).trim()))
}

/// A path in one of the run's trees becomes relative, and one in the user's home begins with `~`.
fn without_local_paths(resolver: Resolver, text: &str) -> String {
    let state = resolver.state;
    let mut text = text.to_owned();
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
