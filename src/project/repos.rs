//! The project's neighbours: other repos that steps may work in.

use super::{Config, Facts, Project};
use indexmap::IndexMap;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Repos {
    pub reachable: IndexMap<String, Facts>,
    /// Registered, with the path that leads nowhere.
    pub unreachable: Vec<(String, String)>,
    /// The names of sibling git repos that are not registered.
    pub unregistered: Vec<String>,
}

/// The git repos beside `root`, by name.
pub fn siblings(root: &Path) -> Vec<(String, PathBuf)> {
    let entries = root.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten();
    let repos = entries.filter(|entry| entry.path() != root && entry.path().join(".git").exists());
    let mut siblings: Vec<_> =
        repos.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path()))).collect();
    siblings.retain(|(name, _)| !name.starts_with('.'));
    siblings.sort();
    siblings
}

impl Project {
    /// Where a registered repo's `path` leads, if it is there.
    pub fn reach(&self, path: &str) -> Option<PathBuf> {
        let from_home = path.strip_prefix("~/").and_then(|below| Some(std::env::home_dir()?.join(below)));
        from_home.unwrap_or_else(|| self.root.join(path)).canonicalize().ok().filter(|root| root.is_dir())
    }
}

impl Repos {
    /// Siblings are only looked for if the playbook `uses_repos`. With no configuration, they all count.
    pub fn gather(project: &Project, config: &Config, uses_repos: bool) -> Self {
        let mut repos = Self::default();
        for (name, keys) in config.repos.entries() {
            let path = keys.path.get().cloned().unwrap_or_default();
            let Some(root) = project.reach(&path) else {
                repos.unreachable.push((name.clone(), path));
                continue;
            };
            let found = Facts::gather(&root, None);
            let facts = Facts {
                name: name.clone(),
                description: keys.description.get().cloned().unwrap_or_default(),
                stack: keys.stack.values().unwrap_or(found.stack),
                checks: keys.checks.values().unwrap_or(found.checks),
                ..found
            };
            if root != project.root {
                repos.reachable.insert(name.clone(), facts);
            }
        }
        for (name, root) in if uses_repos { siblings(&project.root) } else { Vec::new() } {
            if repos.reachable.values().any(|known| root.canonicalize().is_ok_and(|root| known.root == root)) {
                continue;
            }
            if project.config_file().exists() || config.repos.named(&name).is_some() {
                repos.unregistered.push(name);
            } else {
                repos.reachable.insert(name, Facts::gather(&root, None));
            }
        }
        repos
    }
}
