//! What there is to say of a run's branch.

use super::words;
use crate::engine::State;
use crate::model::{Merge, MergeCheck, MergeKind, PullRequestState, RunStatus};
use crate::store::pull_requests::last_seen;
use crate::text::some_of;
use serde_json::{Value as Json, json};
use std::collections::HashMap;

/// The most pull requests that one sentence names.
const MAX_NAMED: usize = 3;

/// Cuts a commit's id to the length that people read.
pub fn short(commit: &str) -> &str {
    commit.get(..10).unwrap_or(commit)
}

pub fn merge(merge: &Merge) -> String {
    let theirs = format!("{} at {}", merge.name, short(&merge.theirs));
    let mut text = match merge.kind {
        MergeKind::Move => format!("the work moves onto {theirs}"),
        MergeKind::Amend => format!("{} is taken back, to be mended", short(&merge.ours)),
        MergeKind::Commit => format!("{theirs} is merged in"),
        MergeKind::View => format!("the run sees the result of merging {theirs}"),
    };
    if !merge.conflicts.is_empty() {
        text += &format!(", with conflicts in {}", some_of(&merge.conflicts));
    }
    if merge.failure.is_some() {
        text += ", since that breaks the checks";
    }
    text
}

pub fn merge_check(check: &MergeCheck) -> String {
    let theirs = format!("{} at {}", check.name, short(&check.theirs));
    match check.has_passed {
        true => format!("the checks pass on the result of merging {theirs}"),
        false => format!("the checks fail after merging {theirs}, as they do on one side alone"),
    }
}

/// Returns a name and a value for each fact of the branch. A run in the checkout has none.
pub fn facts(state: &State) -> Vec<(&'static str, String)> {
    let Some(branch) = &state.header.branch else {
        return Vec::new();
    };
    let mut facts = vec![("Branch", branch.name.clone())];
    for (repo, known) in state.branches.iter() {
        let place = words::in_repo(repo);
        for commit in known.commits.iter().filter(|_| !state.undone) {
            facts.push(("Commit", format!("{}{place}", short(commit))));
        }
        let merged = known.merge.as_ref().map(merge);
        if let Some(text) = merged.or(known.merge_check.as_ref().map(merge_check)) {
            facts.push(("Merge", text + &place));
        }
        if let Some(pull_request) = &known.pull_request {
            let link = link_with_state(&pull_request.url);
            facts.push(("Pull request", format!("{link}{place}")));
        }
        if let Some(failure) = &known.refusal {
            let log = failure.log.as_ref().map(|log| format!(" See {log}."));
            let name = &state.header.facts(repo).name;
            let log = log.unwrap_or_default();
            facts.push(("Not delivered", format!("{name}: {}.{log}", failure.reason)));
        }
        if let Some(tree) = known.tree.as_ref().and_then(|tree| tree.worktree.as_ref()) {
            facts.push(("Tree", format!("{}{place}", tree.display())));
        }
    }
    facts
}

/// Says where the work is, for a run on a branch that has succeeded.
pub fn conclusion(state: &State) -> Option<String> {
    let name = &state.header.branch.as_ref()?.name;
    if state.status != RunStatus::Succeeded || state.undone {
        return None;
    }
    let has_commit = state
        .branches
        .values()
        .any(|known| !known.commits.is_empty());
    if !has_commit {
        return Some("Nothing has changed, so there is no commit.".into());
    }
    let urls: Vec<&str> = state
        .branches
        .pull_requests()
        .map(|(_, pull)| pull.url.as_str())
        .collect();
    Some(if urls.is_empty() {
        format!("The work is committed on the branch {name}.")
    } else if let [url] = urls[..]
        && last_seen(url) != PullRequestState::Open
    {
        format!(
            "The work's pull request is {}: {url}",
            last_seen(url).name()
        )
    } else if urls.len() > MAX_NAMED {
        format!(
            "The work is pushed, and up for review in {} pull requests.",
            urls.len()
        )
    } else {
        format!(
            "The work is pushed, and up for review at {}",
            urls.join(" and ")
        )
    })
}

pub fn link_with_state(url: &str) -> String {
    format!("{url} ({})", last_seen(url).name())
}

pub fn pull_requests_json(state: &State) -> Json {
    let each = state.branches.pull_requests();
    each.map(|(repo, pull)| json!({ "repo": repo, "number": pull.number, "url": pull.url, "state": last_seen(&pull.url).name() }))
        .collect()
}

/// Returns `null` for a run in the checkout.
pub fn json(state: &State) -> Json {
    let Some(branch) = &state.header.branch else {
        return Json::Null;
    };
    let problems: HashMap<_, _> = state.undelivered().collect();
    let repos = branch.starts.iter().map(|start| {
        let known = state.branches.get(&start.repo).cloned().unwrap_or_default();
        let tree = known.tree.and_then(|tree| tree.worktree);
        json!({
            "repo": start.repo,
            "start": start.commit,
            "commits": known.commits,
            "pushed": known.pushed,
            "problem": problems.get(&start.repo).map(|failure| &failure.reason),
            "tree": tree.map(|tree| tree.display().to_string()),
        })
    });
    json!({ "name": branch.name, "repos": repos.collect::<Json>() })
}
