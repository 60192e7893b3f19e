//! Finds uncommitted work that a run in the checkout has overwritten, and that only its folder has.

use crate::engine::State;
use crate::git::Git;
use crate::model::{Blob, Change, Delta, RepoId, RunStatus};
use crate::store::Run;
use anyhow::Result;
use indexmap::IndexMap;
use std::collections::HashSet;
use std::fs;
use std::path::Path;

/// A larger file is not compared line by line.
const MAX_COMPARED: u64 = 8 << 20;

/// Gives the first path whose overwritten content would be lost if the run were removed.
/// `project` is where the project is now.
pub(super) fn first_lost_path(run: &Run, state: &State, project: &Path) -> Option<String> {
    if state.header.branch.is_some() {
        return None;
    }
    let suspected = state.changes.suspected().iter().map(|(_, delta)| delta);
    let mut repos: IndexMap<&RepoId, Vec<&Delta>> = IndexMap::new();
    for delta in state.changes.ledger().iter().chain(suspected) {
        repos.entry(&delta.repo).or_default().push(delta);
    }
    repos.into_iter().find_map(|(repo, deltas)| {
        let root = match repo {
            RepoId::Project => project,
            RepoId::Named(_) => &state.header.facts(repo).root,
        };
        let changes: Vec<&Change> = deltas.iter().flat_map(|delta| &delta.changes).collect();
        let is_lost = |(change, old): &(&Change, &Blob)| {
            let is_back = run.blobs().is_as_left(root, &change.reversed());
            // Work that has succeeded mostly builds on the edits that it found.
            let is_built_on = || {
                state.status == RunStatus::Succeeded
                    && has_every_line(&run.blobs().path(old), root, &change.path)
            };
            !is_back.unwrap_or(false) && !is_built_on()
        };
        let (change, _) = uncommitted(run, root, &changes).into_iter().find(is_lost)?;
        Some(deltas[0].shown(&change.path))
    })
}

/// Lists the old versions of files that the run has saved, did not write, and git does not have.
fn uncommitted<'a>(run: &Run, root: &Path, changes: &[&'a Change]) -> Vec<(&'a Change, &'a Blob)> {
    let written: HashSet<(&str, &str)> = changes
        .iter()
        .filter_map(|change| Some((change.path.as_str(), change.after.as_ref()?.id.as_str())))
        .collect();
    let mut found: Vec<(&Change, &Blob)> = changes
        .iter()
        .filter_map(|&change| Some((change, change.before.as_ref()?)))
        .filter(|(change, old)| !written.contains(&(change.path.as_str(), old.id.as_str())))
        .filter(|(_, old)| run.blobs().size(old).is_some_and(|size| size > 0))
        .collect();
    // If git fails, it is taken to have none of these versions.
    let in_git = objects_among(root, found.iter().map(|(_, old)| &old.id)).unwrap_or_default();
    found.retain(|(_, old)| !in_git.contains(&old.id));
    found
}

fn objects_among<'a>(
    root: &Path,
    ids: impl Iterator<Item = &'a String>,
) -> Result<HashSet<String>> {
    let ids: String = ids.map(|id| format!("{id}\n")).collect();
    if ids.is_empty() {
        return Ok(HashSet::new());
    }
    // For an object that it lacks, git prints "ID missing", which matches no id.
    let check = ["cat-file", "--batch-check=%(objectname)"];
    let said = Git::at(root).feed(&check, ids.as_bytes())?;
    let said = String::from_utf8_lossy(&said);
    Ok(said.lines().map(String::from).collect())
}

/// Whether each line of the file `old` is still at `path`, in the checkout or in its commit.
fn has_every_line(old: &Path, root: &Path, path: &str) -> bool {
    let read = |file: &Path| {
        let found = file.symlink_metadata().ok()?;
        (found.is_file() && found.len() <= MAX_COMPARED).then(|| fs::read(file).ok())?
    };
    let Some(old) = read(old) else {
        return false;
    };
    let mut missing: HashSet<&[u8]> = lines(&old).collect();
    let now = read(&root.join(path)).unwrap_or_default();
    for line in lines(&now) {
        missing.remove(line);
    }
    missing.is_empty() || {
        let committed = Git::at(root).bytes(&["cat-file", "blob", &format!("HEAD:{path}")]);
        let committed = committed.unwrap_or_default();
        missing.is_subset(&lines(&committed).collect())
    }
}

/// Gives the non-empty lines without their endings, which git may have changed at checkout.
fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii_end);
    lines.filter(|line| !line.is_empty())
}
