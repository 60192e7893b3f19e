//! The project's neighbours: other repos that steps may work in.

use super::{Config, Project};
use crate::document::read_text;
use crate::model::Facts;
use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use std::path::PathBuf;

/// Another tool's list of a project's neighbours, which flow takes over.
const REGISTRY: &str = ".claude/project-registry.json";

#[derive(Default)]
pub struct Repos {
    pub reachable: IndexMap<String, Facts>,
    /// Registered, with the path that leads nowhere.
    pub unreachable: Vec<(String, String)>,
    /// The names of neighbours that are not registered.
    pub unregistered: Vec<String>,
}

#[derive(Default, Deserialize)]
pub struct Neighbour {
    pub name: String,
    pub path: String,
    pub description: Option<String>,
    #[serde(rename = "type")]
    pub stack: Option<String>,
    /// Whether a registry names it. Otherwise it was found beside the project.
    #[serde(skip)]
    pub is_listed: bool,
}

impl Project {
    /// Where a registered repo's `path` leads, if it is there.
    pub fn reach(&self, path: &str) -> Option<PathBuf> {
        let from_home = path
            .strip_prefix("~/")
            .and_then(|below| Some(std::env::home_dir()?.join(below)));
        from_home
            .unwrap_or_else(|| self.root.join(path))
            .canonicalize()
            .ok()
            .filter(|root| root.is_dir())
    }

    /// Those that `config` has neither by name nor by place: the registry's, then the git repos beside the project.
    pub fn unregistered(&self, config: &Config) -> Result<Vec<Neighbour>> {
        let mut names: Vec<String> = config.repos.names().map(Into::into).collect();
        let registered = config
            .repos
            .entries()
            .filter_map(|(_, repo)| self.reach(repo.path.get()?));
        let mut places: Vec<PathBuf> = registered.chain([self.root.clone()]).collect();
        let mut found = self
            .registry()
            .with_context(|| format!("cannot take over {REGISTRY}; correct or remove it"))?;
        found.extend(self.siblings());
        found.retain(|neighbour| {
            let place = self.reach(&neighbour.path);
            let is_new = !names.contains(&neighbour.name)
                && place.as_ref().is_none_or(|place| !places.contains(place));
            names.extend(is_new.then(|| neighbour.name.clone()));
            places.extend(place);
            is_new
        });
        Ok(found)
    }

    fn registry(&self) -> Result<Vec<Neighbour>> {
        #[derive(Deserialize)]
        struct Registry {
            version: u32,
            projects: Vec<Neighbour>,
        }
        let path = self.root.join(REGISTRY);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let Registry { version, projects } = serde_json::from_str(&read_text(&path)?)?;
        ensure!(
            version == 1,
            "it has version {version}, and flow knows only 1"
        );
        Ok(projects
            .into_iter()
            .map(|project| Neighbour {
                is_listed: true,
                ..project
            })
            .collect())
    }

    /// None are found in a folder that cannot be listed.
    fn siblings(&self) -> Vec<Neighbour> {
        let entries = self
            .root
            .parent()
            .and_then(|parent| parent.read_dir().ok())
            .into_iter()
            .flatten()
            .flatten();
        let repos = entries.filter(|entry| crate::git::is_repo(&entry.path()));
        let mut names: Vec<String> = repos
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.retain(|name| !name.starts_with('.'));
        names.sort();
        names
            .into_iter()
            .map(|name| Neighbour {
                path: format!("../{name}"),
                name,
                ..Neighbour::default()
            })
            .collect()
    }
}

impl Repos {
    /// Neighbours are only looked for if the playbook `uses_repos`. With no configuration, they all count.
    pub fn gather(project: &Project, config: &Config, uses_repos: bool) -> Result<Self> {
        let mut repos = Self::default();
        for (name, keys) in config.repos.entries() {
            let path = keys.path.get().cloned().unwrap_or_default();
            if let Some(facts) = repos.add(project, name, path, keys.description.get()) {
                keys.stack
                    .values()
                    .into_iter()
                    .for_each(|stack| facts.stack = stack);
                keys.checks
                    .values()
                    .into_iter()
                    .for_each(|checks| facts.checks = checks);
                keys.install
                    .values()
                    .into_iter()
                    .for_each(|install| facts.install = install);
                facts.install_is_configured = keys.install.is_set();
            }
        }
        for Neighbour {
            name,
            path,
            description,
            ..
        } in if uses_repos {
            project.unregistered(config)?
        } else {
            Vec::new()
        } {
            if project.config_file().exists() {
                repos.unregistered.push(name);
            } else {
                repos.add(project, &name, path, description.as_ref());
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
            ..crate::config::gather_facts(&root, None)
        };
        (root != project.root).then(|| self.reachable.entry(name.into()).or_insert(facts))
    }
}
