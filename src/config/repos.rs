//! The project's neighbours: other repos that steps may work in.

use super::{Config, Neighbour, Project, gather_facts};
use crate::model::Facts;
use anyhow::Result;
use indexmap::IndexMap;

#[derive(Default)]
pub struct Repos {
    pub reachable: IndexMap<String, Facts>,
    /// Registered, with the path that leads nowhere.
    pub unreachable: Vec<(String, String)>,
    /// The names of neighbours that are not registered.
    pub unregistered: Vec<String>,
}

impl Repos {
    /// Neighbours are only looked for if the playbook `uses_repos`. With no configuration, they all
    /// count.
    pub fn gather(project: &Project, config: &Config, uses_repos: bool) -> Result<Self> {
        let mut repos = Self::default();
        for (name, keys) in config.repos.entries() {
            let path = keys.path.get().cloned().unwrap_or_default();
            let Some(facts) = repos.add(project, name, path, keys.description.get()) else {
                continue;
            };
            if let Some(stack) = keys.stack.values() {
                facts.stack = stack;
            }
            if let Some(checks) = keys.checks.values() {
                facts.checks = checks;
            }
            if let Some(install) = keys.install.values() {
                facts.install = install;
            }
            facts.install_is_configured = keys.install.is_set();
        }
        if !uses_repos {
            return Ok(repos);
        }
        for neighbour in Neighbour::unregistered(project, config)? {
            if project.config_file().exists() {
                repos.unregistered.push(neighbour.name);
            } else {
                let description = neighbour.description.as_ref();
                repos.add(project, &neighbour.name, neighbour.path, description);
            }
        }
        Ok(repos)
    }

    fn add(
        &mut self,
        project: &Project,
        name: &str,
        path: String,
        description: Option<&String>,
    ) -> Option<&mut Facts> {
        let Some(root) = project.reach(&path) else {
            self.unreachable.push((name.into(), path));
            return None;
        };
        let facts = Facts {
            name: name.into(),
            description: description.cloned().unwrap_or_default(),
            ..gather_facts(&root, None)
        };
        (root != project.root).then(|| self.reachable.entry(name.into()).or_insert(facts))
    }
}
