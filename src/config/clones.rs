//! Where flow keeps a project's repos that are given by `url`.
//!
//! Projects share no clone. So a project's own runs tell which branch names are taken in one, and
//! whether it is still needed.

use super::{Project, RepoUrl};
use crate::model::cache_folder;
use crate::text::slug;
use anyhow::Result;
use sha1::{Digest, Sha1};
use std::path::{Path, PathBuf};

/// Holds a folder for each url, with the clone and what belongs to it.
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
    let digest = Sha1::digest(place);
    let id: String = digest[..6]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    format!("{}-{id}", slug(last_name(place)))
}

/// It never begins with a dot, as the files beside a clone do.
fn last_name(place: &str) -> &str {
    let place = place.trim_end_matches('/').trim_end_matches(".git");
    let last = Path::new(place).file_name().and_then(|name| name.to_str());
    let last = last.and_then(|name| name.rsplit(':').next());
    last.map(|name| name.trim_start_matches('.'))
        .filter(|name| !name.is_empty())
        .unwrap_or("repo")
}
