//! The project's neighbours: other repos that steps may work in. flow clones those that are given
//! by `url`.
//!
//! Projects share no clone. So a project's own runs tell which branch names are taken in one, and
//! whether it is still needed.

use super::facts::{Configured, gather};
use super::keys::RepoKeys;
use super::stack::Folder;
use super::{Config, Neighbour, Project, RepoUrl};
use crate::model::{Facts, cache_folder};
use crate::text::{hex, slug};
use anyhow::Result;
use indexmap::IndexMap;
use sha1::{Digest, Sha1};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Repos {
    pub reachable: IndexMap<String, Facts>,
    /// The name of each registered repo that cannot be used, and why, such as "is not at ../api".
    pub unreachable: Vec<(String, String)>,
    /// The names of neighbours that are not registered.
    pub unregistered: Vec<String>,
}

impl Repos {
    /// Clones and neighbours only count if the playbook `uses_repos`. With no configuration, all
    /// neighbours are reachable. `unfetched` says, by name, why a clone cannot be used. A clone
    /// that is still to be made has no files to gather facts from.
    pub fn gather(
        project: &Project,
        config: &Config,
        uses_repos: bool,
        unfetched: &HashMap<String, String>,
    ) -> Result<Self> {
        let mut repos = Self::default();
        for (name, keys) in config.repos.entries() {
            let description = keys.description.get();
            match (keys.url.get(), unfetched.get(name)) {
                (None, _) => {
                    let path = keys.path.get().cloned().unwrap_or_default();
                    repos.add(project, name, path, description, Some(keys));
                }
                (Some(_), _) if !uses_repos => {}
                (Some(url), Some(why)) => {
                    let fault = format!("cannot be fetched from {url} ({why})");
                    repos.unreachable.push((name.clone(), fault));
                }
                (Some(url), None) => {
                    let root = clone_root(project, url)?;
                    repos.add_at(&root, name, description, Some(keys)).is_clone = true;
                }
            }
        }
        if !uses_repos {
            return Ok(repos);
        }
        for neighbour in Neighbour::unregistered(project, config)? {
            if project.config_file().exists() {
                repos.unregistered.push(neighbour.name);
            } else {
                let description = neighbour.description.as_ref();
                repos.add(project, &neighbour.name, neighbour.path, description, None);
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
        keys: Option<&RepoKeys>,
    ) {
        match project.reach(&path) {
            Some(root) if root == project.root => {}
            Some(root) => _ = self.add_at(&root, name, description, keys),
            None => self
                .unreachable
                .push((name.into(), format!("is not at {path}"))),
        }
    }

    fn add_at(
        &mut self,
        root: &Path,
        name: &str,
        description: Option<&String>,
        keys: Option<&RepoKeys>,
    ) -> &mut Facts {
        self.reachable.entry(name.into()).or_insert(Facts {
            name: name.into(),
            description: description.cloned().unwrap_or_default(),
            ..gather(&Folder::at(root), "", Configured::of_repo(keys))
        })
    }
}

/// Gives the project's folder of clones, which holds a folder for each url.
pub fn clones_folder(project: &Project) -> Result<PathBuf> {
    let root = project.root.to_string_lossy();
    Ok(cache_folder()?.join("clones").join(folder_name(&root)))
}

/// The clone's own folder is named as the url ends, since some tools go by that name.
pub fn clone_root(project: &Project, url: &RepoUrl) -> Result<PathBuf> {
    if let Some(root) = project.former_clones.get(&url.to_string()) {
        return Ok(root.clone());
    }
    let url = url.for_git(&project.root);
    let folder = clones_folder(project)?.join(folder_name(&url));
    Ok(folder.join(last_name(&url)))
}

fn folder_name(place: &str) -> String {
    let id = hex(&Sha1::digest(place)[..6]);
    format!("{}-{id}", slug(last_name(place)))
}

/// Gives the last part of a path or url. It has no leading dot, unlike the files beside a clone.
fn last_name(place: &str) -> &str {
    let place = place.trim_end_matches('/').trim_end_matches(".git");
    let last = Path::new(place).file_name().and_then(|name| name.to_str());
    let last = last.and_then(|name| name.rsplit(':').next());
    last.map(|name| name.trim_start_matches('.'))
        .filter(|name| !name.is_empty())
        .unwrap_or("repo")
}
