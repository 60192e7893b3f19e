use super::keys::ProjectKeys;
use super::stack::{self, Folder, command_in};
use crate::model::{Facts, Pattern};
use std::path::{Path, PathBuf};

const GUIDES: [&str; 4] = ["agents", "claude", "readme", "contributing"];

/// Finds out the project's stack, checks and guides. It reads files, and runs nothing.
pub fn gather_facts(root: &Path, configured: Option<&ProjectKeys>) -> Facts {
    let found = stack::discover(&Folder::at(root));
    let folder_name = || {
        root.file_name()
            .unwrap_or("project".as_ref())
            .to_string_lossy()
            .into_owned()
    };
    Facts {
        name: configured
            .and_then(|keys| keys.name.get().cloned())
            .unwrap_or_else(folder_name),
        description: String::new(),
        root: root.into(),
        started_in: String::new(),
        stack: configured
            .and_then(|keys| keys.stack.values())
            .unwrap_or(found.stack),
        checks: configured
            .and_then(|keys| keys.checks.values())
            .unwrap_or(found.checks),
        install: configured
            .and_then(|keys| keys.install.values())
            .unwrap_or(found.install),
        install_is_configured: configured.is_some_and(|keys| keys.install.is_set()),
        test_reports: configured
            .and_then(|keys| keys.test_reports.values())
            .map_or(Vec::new(), written),
        is_clone: false,
        guides: guides(root),
        skills: skills(root),
    }
}

/// Gathers the facts as seen from `subfolder`. It adds the guides on the way there, and the nearest
/// checks if the root has none.
pub fn gather_facts_from(root: &Path, subfolder: &str, configured: Option<&ProjectKeys>) -> Facts {
    let mut facts = Facts {
        started_in: subfolder.into(),
        ..gather_facts(root, configured)
    };
    let folders: Vec<&str> = Path::new(subfolder)
        .ancestors()
        .filter_map(Path::to_str)
        .filter(|path| !path.is_empty())
        .collect();
    for folder in folders.iter().rev() {
        facts.guides.extend(
            guides(&root.join(folder))
                .iter()
                .map(|guide| format!("{folder}/{guide}")),
        );
    }
    if !facts.checks.is_empty() || configured.is_some_and(|keys| keys.checks.is_set()) {
        return facts;
    }
    let mut found = folders
        .iter()
        .map(|folder| (folder, stack::discover(&Folder::at(root).join(folder))));
    if let Some((folder, found)) = found.find(|(_, found)| !found.checks.is_empty()) {
        facts
            .checks
            .extend(found.checks.iter().map(|check| command_in(folder, check)));
        if !facts.install_is_configured {
            facts.install.extend(
                found
                    .install
                    .iter()
                    .map(|install| command_in(folder, install)),
            );
        }
        if !configured.is_some_and(|keys| keys.stack.is_set()) {
            facts.stack.retain(|name| !found.stack.contains(name));
            facts.stack.extend(found.stack);
        }
    }
    facts
}

pub(super) fn written(patterns: Vec<Pattern>) -> Vec<String> {
    patterns.into_iter().map(|pattern| pattern.0).collect()
}

fn guides(root: &Path) -> Vec<String> {
    let names = Folder::at(root).names();
    let is_guide = |name: &str, guide: &str| {
        let (stem, extension) = name.split_once('.').unwrap_or((name, "md"));
        stem.eq_ignore_ascii_case(guide)
            && ["md", "rst", "txt", "adoc"].contains(&extension)
            && root.join(name).is_file()
    };
    GUIDES
        .iter()
        .filter_map(|guide| names.iter().find(|name| is_guide(name, guide)).cloned())
        .collect()
}

fn skills(root: &Path) -> Vec<String> {
    let homes = [Some(root.to_owned()), std::env::home_dir()]
        .into_iter()
        .flatten();
    let folders = homes.flat_map(|home| [home.join(".claude/skills"), home.join(".agents/skills")]);
    let installed = |folder: PathBuf| {
        Folder::at(&folder)
            .names()
            .into_iter()
            .filter(move |name| folder.join(name).join("SKILL.md").is_file())
    };
    folders
        .flat_map(installed)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}
