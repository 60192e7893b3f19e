use super::keys::{ProjectKeys, RepoKeys};
use super::stack::{self, Folder};
use super::{Config, Format};
use crate::document::{Diagnostics, Read};
use crate::git::Git;
use crate::model::{FOLDER, Facts, Pattern, Problem, RepoId, Source};
use anyhow::Result;
use std::path::{Path, PathBuf};

const GUIDES: [&str; 4] = ["agents", "claude", "readme", "contributing"];

/// The values that a configuration gives in place of what flow would discover.
#[derive(Default)]
pub(super) struct Configured {
    name: Option<String>,
    stack: Option<Vec<String>>,
    checks: Option<Vec<String>>,
    install: Option<Vec<String>>,
    test_reports: Option<Vec<Pattern>>,
    test_files: Option<Vec<Pattern>>,
}

impl Configured {
    fn of_project(keys: Option<&ProjectKeys>) -> Self {
        keys.map_or_else(Self::default, |keys| Self {
            name: keys.name.get().cloned(),
            stack: keys.stack.values(),
            checks: keys.checks.values(),
            install: keys.install.values(),
            test_reports: keys.test_reports.values(),
            test_files: keys.test_files.values(),
        })
    }

    pub fn of_repo(keys: Option<&RepoKeys>) -> Self {
        keys.map_or_else(Self::default, |keys| Self {
            name: None,
            stack: keys.stack.values(),
            checks: keys.checks.values(),
            install: keys.install.values(),
            test_reports: keys.test_reports.values(),
            test_files: keys.test_files.values(),
        })
    }

    /// Reads `[project]` from the configuration of `commit`, whose files are in `root`. No other
    /// table is read, since those may reach past the sandbox, and `flow trust` has not shown them.
    fn of_commit(root: &Folder, commit: &str) -> Result<Self> {
        let name = format!("{FOLDER}/config.toml");
        let Some(text) = root.read(&[&name]) else {
            return Ok(Self::default());
        };
        let commit = commit.get(..10).unwrap_or(commit);
        let path = root.path.join(format!("{commit}:{name}"));
        let mut diagnostics = Diagnostics::default();
        let file = Format::parse(&Source::new(&path, &root.path, text), &mut diagnostics);
        let table = file.as_ref().and_then(|file| file.get("project"));
        let keys = table.and_then(|table| ProjectKeys::read(table, &mut diagnostics));
        let keys = diagnostics.into_result(Some(keys)).map_err(|error| {
            let problem = format!("cannot tell the checks of the run's starting commit: {error}");
            Problem::new(problem).help(format!(
                "mend that file on its branch, or set `checks` under [project] in your own {name}"
            ))
        })?;
        Ok(Self::of_project(keys.as_ref()))
    }
}

/// Finds out the project's stack, checks and guides. It reads files, and runs nothing.
pub fn gather_facts(root: &Path, configured: Option<&ProjectKeys>) -> Facts {
    gather_facts_from(root, "", configured)
}

/// Gathers the facts as seen from `subfolder`. It adds the guides on the way there, and the nearest
/// checks if the root has none.
pub fn gather_facts_from(root: &Path, subfolder: &str, configured: Option<&ProjectKeys>) -> Facts {
    gather(
        &Folder::at(root),
        subfolder,
        Configured::of_project(configured),
    )
}

/// Gathers a repo's facts again, from the files of `commit`. `known` are those of its checkout. If
/// `config` names no checks for the project, the commit's own configuration fills the gaps.
pub fn gather_facts_at(
    commit: &str,
    repo: &RepoId,
    known: &Facts,
    config: &Config,
) -> Result<Facts> {
    let root = Folder::at_commit(&known.root, commit)?;
    let mut configured = match repo.name() {
        Some(name) => Configured::of_repo(config.repos.named(name)),
        None => Configured::of_project(config.project.get()),
    };
    // The checkout's configuration is a later version than that of the commit which it is at.
    let is_head = || {
        let head = Git::at(&known.root).text(&["rev-parse", "HEAD"]);
        head.is_ok_and(|head| head == commit)
    };
    if repo.is_project() && configured.checks.is_none() && !is_head() {
        let committed = Configured::of_commit(&root, commit)?;
        configured.stack = configured.stack.or(committed.stack);
        configured.checks = committed.checks;
        configured.install = configured.install.or(committed.install);
        configured.test_reports = configured.test_reports.or(committed.test_reports);
        configured.test_files = configured.test_files.or(committed.test_files);
    }
    Ok(Facts {
        name: known.name.clone(),
        description: known.description.clone(),
        is_clone: known.is_clone,
        ..gather(&root, &known.started_in, configured)
    })
}

pub(super) fn gather(root: &Folder, subfolder: &str, configured: Configured) -> Facts {
    let mut folders: Vec<&str> = Path::new(subfolder)
        .ancestors()
        .filter_map(Path::to_str)
        .collect();
    folders.retain(|path| !path.is_empty());

    let mut found = stack::discover(root);
    let mut inner = folders
        .iter()
        .filter(|_| found.checks.is_empty() && configured.checks.is_none())
        .map(|folder| (folder.to_string(), stack::discover(&root.join(folder))));
    let parts = match inner.find(|(_, inner)| !inner.checks.is_empty()) {
        Some(nearest) => vec![nearest],
        None => stack::parts(root, &found),
    };
    for (folder, part) in parts {
        // A part that the configured checks leave alone needs no install.
        let start = stack::command_in(&folder, "");
        let goes_there =
            |checks: &Vec<String>| checks.iter().any(|check| check.starts_with(&start));
        if configured.checks.as_ref().is_none_or(goes_there) {
            found.add(&folder, part);
        }
    }
    let mut all_guides = guides(root);
    for folder in folders.iter().rev() {
        let inner = guides(&root.join(folder));
        all_guides.extend(inner.iter().map(|guide| format!("{folder}/{guide}")));
    }
    let written = |patterns: Option<Vec<Pattern>>| {
        patterns
            .into_iter()
            .flatten()
            .map(|pattern| pattern.0)
            .collect()
    };
    let folder_name = root.path.file_name().unwrap_or("project".as_ref());
    Facts {
        name: configured
            .name
            .unwrap_or_else(|| folder_name.to_string_lossy().into_owned()),
        description: String::new(),
        root: root.path.clone(),
        started_in: subfolder.into(),
        stack: configured.stack.unwrap_or(found.stack),
        checks: configured.checks.unwrap_or(found.checks),
        install_is_configured: configured.install.is_some(),
        install: configured.install.unwrap_or(found.install),
        test_reports: written(configured.test_reports),
        test_files: written(configured.test_files),
        is_clone: false,
        guides: all_guides,
        skills: skills(&root.path),
    }
}

fn guides(root: &Folder) -> Vec<String> {
    let names = root.names();
    let is_guide = |name: &str, guide: &str| {
        let (stem, extension) = name.split_once('.').unwrap_or((name, "md"));
        stem.eq_ignore_ascii_case(guide)
            && ["md", "rst", "txt", "adoc"].contains(&extension)
            && root.has_file(name)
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
        .filter(|name| name != crate::model::CHAT_SKILL)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}
