use super::Header;
use indexmap::IndexMap;
use std::path::{Path, PathBuf};

/// Where one machine has a run's folder and its repos. A request names both without their paths.
#[derive(Clone, Debug)]
pub struct Places {
    pub run: PathBuf,
    pub project: PathBuf,
    /// The other repos, by name.
    pub repos: IndexMap<String, PathBuf>,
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
        }
    }

    /// `None` is the project itself.
    pub fn root(&self, repo: Option<&str>) -> &Path {
        repo.and_then(|name| self.repos.get(name))
            .unwrap_or(&self.project)
    }

    pub fn roots(&self) -> impl Iterator<Item = &PathBuf> {
        std::iter::once(&self.project).chain(self.repos.values())
    }

    /// The path of a file in the run's folder, as a template or an agent gets it.
    pub fn file(&self, name: &str) -> String {
        self.run.join(name).to_string_lossy().into_owned()
    }
}
