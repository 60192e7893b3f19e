//! Where one machine has the folders of a run.

use crate::model::{Header, SCRATCH};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// Where one machine has a run's folder and its repos. A request names both without their paths.
#[derive(Clone, Debug)]
pub struct Places {
    pub run: PathBuf,
    pub project: PathBuf,
    /// The other repos, by name.
    pub repos: IndexMap<String, PathBuf>,
    /// By repo, the trees in which a run on a branch does what others do in the checkout.
    pub trees: IndexMap<Option<String>, Placement>,
}

impl Places {
    /// On the machine where the run began.
    pub fn new(run: &Path, header: &Header) -> Self {
        let repos = header.repos.iter();
        Self {
            run: run.into(),
            project: header.project.root.clone(),
            repos: repos
                .map(|(name, facts)| (name.clone(), facts.root.clone()))
                .collect(),
            trees: IndexMap::new(),
        }
    }

    /// The user's own tree of a repo. `None` is the project itself.
    pub fn checkout(&self, repo: Option<&str>) -> &Path {
        repo.and_then(|name| self.repos.get(name))
            .unwrap_or(&self.project)
    }

    pub fn tree(&self, repo: Option<&str>) -> Option<&Placement> {
        self.trees.get(&repo.map(String::from))
    }

    /// Where the run works in a repo: its own tree, or else the checkout.
    pub fn root(&self, repo: Option<&str>) -> &Path {
        let tree = self.tree(repo).and_then(|tree| tree.worktree.as_deref());
        tree.unwrap_or_else(|| self.checkout(repo))
    }

    /// For what is only needed while a step is at work in a repo.
    pub fn scratch(&self, repo: Option<&str>) -> PathBuf {
        let position = repo.and_then(|name| self.repos.get_index_of(name));
        let number = position.map_or(0, |position| position + 1);
        self.run.join(SCRATCH).join(number.to_string())
    }

    /// The path of a file in the run's folder, as a template or an agent gets it.
    pub fn file(&self, name: &str) -> String {
        self.run.join(name).to_string_lossy().into_owned()
    }
}

/// Tells the journal where an attempt works, and where the base is that its changes are measured
/// from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub worktree: Option<PathBuf>,
    /// Only in an older journal, whose snapshots were trees of git.
    #[serde(default)]
    pub tree: String,
    /// The name of the base's file.
    pub notes: String,
    /// The branch that the checkout was on, for work that will land there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}
