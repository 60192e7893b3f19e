use super::config::ProjectKeys;
use super::stack;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

const GUIDES: [&str; 4] = ["agents", "claude", "readme", "contributing"];

/// What templates see as `project`. A run keeps them as they were at its start.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Facts {
    pub name: String,
    pub description: String,
    pub root: PathBuf,
    pub stack: Vec<String>,
    pub checks: Vec<String>,
    /// Brings the installed dependencies up to date with the manifests.
    pub install: Vec<String>,
    /// Whether the user gave `install`, which lets it run in the checkout.
    pub install_is_configured: bool,
    pub guides: Vec<String>,
    pub skills: Vec<String>,
}

impl Facts {
    /// Reads files, and runs nothing.
    pub fn gather(root: &Path, configured: Option<&ProjectKeys>) -> Self {
        let found = stack::discover(root);
        let folder_name = || root.file_name().unwrap_or("project".as_ref()).to_string_lossy().into_owned();
        Self {
            name: configured.and_then(|keys| keys.name.get().cloned()).unwrap_or_else(folder_name),
            description: String::new(),
            root: root.into(),
            stack: configured.and_then(|keys| keys.stack.values()).unwrap_or(found.stack),
            checks: configured.and_then(|keys| keys.checks.values()).unwrap_or(found.checks),
            install: configured.and_then(|keys| keys.install.values()).unwrap_or(found.install),
            install_is_configured: configured.is_some_and(|keys| keys.install.is_set()),
            guides: guides(root),
            skills: skills(root),
        }
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    names
}

fn guides(root: &Path) -> Vec<String> {
    let names = names_in(root);
    let is_guide = |name: &str, guide: &str| {
        let (stem, extension) = name.split_once('.').unwrap_or((name, "md"));
        stem.eq_ignore_ascii_case(guide)
            && ["md", "rst", "txt", "adoc"].contains(&extension)
            && root.join(name).is_file()
    };
    GUIDES.iter().filter_map(|guide| names.iter().find(|name| is_guide(name, guide)).cloned()).collect()
}

fn skills(root: &Path) -> Vec<String> {
    let homes = [Some(root.to_owned()), std::env::home_dir()].into_iter().flatten();
    let folders = homes.flat_map(|home| [home.join(".claude/skills"), home.join(".agents/skills")]);
    let installed = |folder: PathBuf| {
        names_in(&folder).into_iter().filter(move |name| folder.join(name).join("SKILL.md").is_file())
    };
    folders.flat_map(installed).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
