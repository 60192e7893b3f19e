//! Where one machine has the folders of a run.

use crate::model::{Header, RepoId, SCRATCH, WorkspaceKind};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

/// The paths of a run's folder and of its repos on one machine. A request holds none of these
/// paths.
#[derive(Clone, Debug)]
pub struct Places {
    pub run: PathBuf,
    pub project: PathBuf,
    /// The other repos, by name.
    pub repos: IndexMap<String, PathBuf>,
    /// For a run on a branch, the tree that stands in for each repo's checkout.
    pub trees: IndexMap<RepoId, Placement>,
}

impl Places {
    /// The paths on the machine where the run began.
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

    /// The user's own tree of a repo.
    pub fn checkout(&self, repo: &RepoId) -> &Path {
        repo.name()
            .and_then(|name| self.repos.get(name))
            .unwrap_or(&self.project)
    }

    pub fn tree(&self, repo: &RepoId) -> Option<&Placement> {
        self.trees.get(repo)
    }

    /// Where the run works in a repo: its own tree, or else the checkout.
    pub fn root(&self, repo: &RepoId) -> &Path {
        let tree = self.tree(repo).and_then(|tree| tree.worktree.as_deref());
        tree.unwrap_or_else(|| self.checkout(repo))
    }

    /// The folder for files that are only needed while a step is at work in a repo.
    pub fn scratch(&self, repo: &RepoId) -> PathBuf {
        self.run.join(SCRATCH).join(self.number(repo).to_string())
    }

    /// The repo's number in the names of the run's files. The project's is 0.
    pub fn number(&self, repo: &RepoId) -> usize {
        let position = repo.name().and_then(|name| self.repos.get_index_of(name));
        position.map_or(0, |position| position + 1)
    }

    /// The path of a file in the run's folder, as a template or an agent gets it.
    pub fn file(&self, name: &str) -> String {
        self.run.join(name).to_string_lossy().into_owned()
    }
}

/// Where an attempt works, and which saved base its changes are measured from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Placement {
    pub worktree: Option<PathBuf>,
    /// This is only set in an older journal, whose snapshots were trees of git.
    #[serde(default)]
    pub tree: String,
    /// The name of the base's file.
    pub notes: String,
    /// The branch that the checkout was on, for work that will land there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

impl Placement {
    pub fn kind(&self) -> WorkspaceKind {
        self.worktree.is_some().into()
    }
}
