//! The files that a run has changed, with what has become of each.

use crate::engine::State;
use crate::model::{Change, RepoId, net};
use crate::store::Run;
use crate::workspace::renames;
use indexmap::{IndexMap, IndexSet};
use serde::Serialize;
use std::collections::{HashMap, HashSet};

#[derive(Serialize)]
pub struct ChangedFile<'a> {
    pub repo: &'a RepoId,
    pub path: String,
    /// It is `added`, `changed`, `deleted` or `renamed`.
    pub status: &'static str,
    pub former_path: Option<String>,
    /// The steps that changed the file. It is empty if only a command without `edit`, a hook or a
    /// person did.
    pub steps: IndexSet<&'a str>,
}

/// Lists the files of the run's diff, repo by repo and in the order of their paths.
pub fn of_run<'a>(run: &Run, state: &'a State) -> Vec<ChangedFile<'a>> {
    let mut authors: HashMap<(&RepoId, String), IndexSet<&str>> = HashMap::new();
    let ledger = state.changes.ledger().iter();
    for delta in ledger.filter(|delta| !delta.step.is_empty()) {
        for change in &delta.changes {
            let steps = authors
                .entry((&delta.repo, change.path.clone()))
                .or_default();
            steps.insert(&delta.step);
        }
    }
    let mut repos: IndexMap<&RepoId, Vec<&Change>> = IndexMap::new();
    for delta in state.deltas() {
        repos.entry(&delta.repo).or_default().extend(&delta.changes);
    }

    let mut files = Vec::new();
    for (repo, changes) in repos {
        let changes = net(changes);
        // If git cannot compare the files, a rename is still shown as a deletion and an addition.
        let mut renamed = renames(&run.blobs(), &changes).unwrap_or_default();
        let former: HashSet<String> = renamed.values().cloned().collect();
        for change in changes.iter().filter(|it| !former.contains(&it.path)) {
            let former_path = renamed.remove(&change.path);
            let steps = authors
                .remove(&(repo, change.path.clone()))
                .unwrap_or_default();
            files.push(ChangedFile {
                repo,
                path: change.path.clone(),
                status: match (&change.before, &change.after) {
                    _ if former_path.is_some() => "renamed",
                    (None, _) => "added",
                    (_, None) => "deleted",
                    _ => "changed",
                },
                former_path,
                steps,
            });
        }
    }
    files
}
