use super::stack::Folder;
use super::{Config, Project};
use crate::document::read_text;
use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use std::path::PathBuf;

/// This file is another tool's list of a project's neighbours, which flow also reads.
const REGISTRY: &str = ".claude/project-registry.json";

/// A repo that could be registered in the configuration.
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

#[derive(Deserialize)]
struct RegistryFile {
    version: u32,
    projects: Vec<Neighbour>,
}

impl Neighbour {
    /// Lists the neighbours that `config` has neither by name nor by path. The registry's come
    /// first, and then the git repos beside the project.
    pub fn unregistered(project: &Project, config: &Config) -> Result<Vec<Self>> {
        let mut names: Vec<String> = config.repos.names().map(Into::into).collect();
        let paths = config
            .repos
            .entries()
            .filter_map(|(_, repo)| repo.path.get());
        let mut places: Vec<PathBuf> = paths.filter_map(|path| project.reach(path)).collect();
        places.push(project.root.clone());

        let listed = Self::listed(project)
            .with_context(|| format!("cannot take over {REGISTRY}; correct or remove it"))?;
        let mut found = Vec::new();
        for neighbour in listed.into_iter().chain(Self::siblings(project)) {
            let place = project.reach(&neighbour.path);
            let is_new_place = place.as_ref().is_none_or(|place| !places.contains(place));
            places.extend(place);
            if is_new_place && !names.contains(&neighbour.name) {
                names.push(neighbour.name.clone());
                found.push(neighbour);
            }
        }
        Ok(found)
    }

    pub(super) fn listed(project: &Project) -> Result<Vec<Self>> {
        let path = project.root.join(REGISTRY);
        if !path.exists() {
            return Ok(Vec::new());
        }
        let mut registry: RegistryFile = serde_json::from_str(&read_text(&path)?)?;
        let version = registry.version;
        ensure!(
            version == 1,
            "it has version {version}, and flow knows only 1"
        );
        for neighbour in &mut registry.projects {
            neighbour.is_listed = true;
        }
        Ok(registry.projects)
    }

    /// Lists the git repos beside the project. A folder that cannot be read has none.
    fn siblings(project: &Project) -> Vec<Self> {
        let Some(parent) = project.root.parent() else {
            return Vec::new();
        };
        let mut siblings = Vec::new();
        for name in Folder::at(parent).names() {
            if !name.starts_with('.') && crate::git::is_repo(&parent.join(&name)) {
                siblings.push(Self {
                    path: format!("../{name}"),
                    name,
                    ..Self::default()
                });
            }
        }
        siblings
    }
}
