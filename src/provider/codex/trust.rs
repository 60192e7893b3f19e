//! Codex trusts projects and their hooks by path. A worktree gets the trust of its checkout.

use crate::provider::AgentRequest;
use crate::provider::json::entries;
use serde_json::{Map, Value as Json, json};
use std::fs;
use std::path::{Path, PathBuf};

/// Returns the settings that carry the trust over. Work in place needs none.
pub fn for_worktree(settings: &Json, request: &AgentRequest) -> Vec<(&'static str, Json)> {
    if request.dir == request.checkout {
        return Vec::new();
    }
    let mut projects = Map::new();
    // Trust that the user once gave to the worktree's own path does not count.
    for (folder, _) in entries(&settings["projects"]) {
        if Path::new(folder).starts_with(&request.dir) {
            projects.insert(folder.clone(), json!({ "trust_level": "untrusted" }));
        }
    }
    for folder in folders_to_start(request, &request.checkout) {
        if let (Some(level), Some(counterpart)) =
            (level(settings, &folder), counterpart(request, &folder))
        {
            projects.insert(
                counterpart.display().to_string(),
                json!({ "trust_level": level }),
            );
        }
    }
    // A hook is trusted along with a hash of its command, so a changed hook still does not run.
    let hooks = entries(&settings["hooks"]["state"]).filter_map(|(hook, state)| {
        let counterpart = counterpart(request, hook.as_ref())?;
        Some((counterpart.display().to_string(), state.clone()))
    });
    vec![
        ("projects", projects.into()),
        ("hooks.state", hooks.collect()),
    ]
}

/// Returns the checkout's folders whose `.codex` counts, outermost first.
pub fn trusted_folders(settings: &Json, request: &AgentRequest) -> Vec<PathBuf> {
    let mut folders = folders_to_start(request, repo_root(&request.checkout));
    folders.retain(|folder| level(settings, folder) == Some("trusted"));
    folders
}

/// Maps a path in the checkout to the same path in the workspace.
pub fn counterpart(request: &AgentRequest, path: &Path) -> Option<PathBuf> {
    let rest = path.strip_prefix(&request.checkout).ok()?;
    Some(request.dir.iter().chain(rest).collect())
}

/// Lists the folders from `top` down to the checkout's counterpart of the agent's start.
pub fn folders_to_start(request: &AgentRequest, top: &Path) -> Vec<PathBuf> {
    let below = request.start().strip_prefix(&request.dir);
    let start: PathBuf = request
        .checkout
        .iter()
        .chain(below.unwrap_or("".as_ref()))
        .collect();
    let ancestors = start.ancestors().filter(|folder| folder.starts_with(top));
    let mut folders: Vec<_> = ancestors.map(PathBuf::from).collect();
    folders.reverse();
    folders
}

/// Codex looks up the folder, then its repo, then the repo of which that is a linked worktree.
fn level<'a>(settings: &'a Json, folder: &Path) -> Option<&'a str> {
    let root = repo_root(folder);
    let main = main_repo(root);
    let keys = [Some(folder), Some(root), main.as_deref()];
    keys.into_iter()
        .flatten()
        .find_map(|key| settings["projects"][key.to_str()?]["trust_level"].as_str())
}

fn repo_root(folder: &Path) -> &Path {
    let root = folder.ancestors().find(|root| root.join(".git").exists());
    root.unwrap_or(folder)
}

/// A linked worktree's `.git` is a file that names `MAIN/.git/worktrees/NAME`, which names it back.
fn main_repo(root: &Path) -> Option<PathBuf> {
    let link = root.join(".git");
    let text = fs::read_to_string(&link).ok()?;
    let named = root.join(text.strip_prefix("gitdir:")?.trim());
    let git_dir = named.canonicalize().ok()?;
    let back = fs::read_to_string(git_dir.join("gitdir")).ok()?;
    let is_registered = git_dir.join(back.trim()).canonicalize().ok()? == link
        && git_dir.parent()?.ends_with(".git/worktrees");
    let main = git_dir.ancestors().nth(3)?;
    is_registered.then(|| main.into())
}
