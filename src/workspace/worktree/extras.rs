//! Finds what a step's tree has among its dependencies and copied files that a check tree lacks.
//! That tells an agent why work fails the checks, although it passes where the agent made it.

use super::dependencies::{files_changed_since, is_dependency, may_name_its_place};
use super::installed::site_packages;
use super::{FreshWorktree, Python, Quarantine};
use crate::workspace::filesystem::{Stat, files, paths};
use crate::workspace::{Base, Snapshot};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

/// The ignored files and folders of a step's tree, each with its counterpart in a check tree.
#[derive(Clone, Default)]
pub struct Extras {
    pairs: Vec<Pair>,
    /// A file that has not changed after this time is no step's doing.
    since: i64,
}

#[derive(Clone)]
struct Pair {
    name: PathBuf,
    is_dependency: bool,
    in_step_tree: PathBuf,
    in_check_tree: PathBuf,
}

impl Extras {
    /// Compares the worktree at `dir`, which began with `base` and now has `files`.
    pub fn of_worktree(dir: &Path, base: &Base, files: &Snapshot, checks: &FreshWorktree) -> Self {
        let began = base.snapshot.taken.duration_since(UNIX_EPOCH);
        let since = i64::try_from(began.unwrap_or_default().as_nanos()).unwrap_or(i64::MAX);
        let given = base.provisions.clone().unwrap_or_default();
        let virtualenv = |folder: &Path| given.retarget().path(folder);
        Self::new(dir, files, &given.paths, virtualenv, checks, since)
    }

    pub fn of_checkout(
        root: &Path,
        quarantine: &Quarantine,
        files: &Snapshot,
        checks: &FreshWorktree,
    ) -> Self {
        if quarantine.is_empty() {
            return Self::default();
        }
        let virtualenv = |folder: &Path| Some(folder.to_owned());
        let given = &checks.provisions.paths;
        Self::new(root, files, given, virtualenv, checks, quarantine.since())
    }

    fn new(
        dir: &Path,
        files: &Snapshot,
        given: &[OsString],
        virtualenv: impl Fn(&Path) -> Option<PathBuf>,
        checks: &FreshWorktree,
        since: i64,
    ) -> Self {
        let installed = files.ignored().filter(|path| is_dependency(dir, path));
        let names: BTreeSet<&OsString> = installed.chain(given).collect();
        let pair = |name: &OsString| Pair {
            name: name.into(),
            is_dependency: is_dependency(dir, name),
            in_step_tree: dir.join(name),
            in_check_tree: checks.tree.dir.join(name),
        };
        let mut pairs: Vec<Pair> = names.into_iter().map(pair).collect();
        if let Python::Virtualenv(folder) = &checks.provisions.python
            && let Some(in_step_tree) = virtualenv(folder)
            && let Some(in_check_tree) = checks.provisions.retarget().path(folder)
        {
            pairs.push(Pair {
                name: paths::name(folder.as_os_str()).into(),
                is_dependency: true,
                in_step_tree,
                in_check_tree,
            });
        }
        // Both trees share whatever `link` names.
        pairs.retain(|pair| !pair.in_check_tree.is_symlink());
        Self { pairs, since }
    }

    /// Whether the step's dependencies differ from those that the checks have.
    pub fn has_changed_dependencies(mut self) -> bool {
        self.pairs.retain(|pair| pair.is_dependency);
        !self.packages().is_empty() || !self.files().is_empty()
    }

    /// The packages that only the step's tree has.
    pub fn packages(&self) -> BTreeSet<String> {
        let extra = |pair: &Pair| &packages(&pair.in_step_tree) - &packages(&pair.in_check_tree);
        self.pairs.iter().flat_map(extra).collect()
    }

    /// The files that the step has changed or added. Those of an extra package are left out.
    pub fn files(&self) -> BTreeSet<String> {
        let has_extra_packages = !self.packages().is_empty();
        let mut found = BTreeSet::new();
        for pair in &self.pairs {
            for file in files_changed_since(&pair.in_step_tree, self.since) {
                let below = file.strip_prefix(&pair.in_step_tree).unwrap_or(&file);
                let join = |top: &Path| top.iter().chain(below).collect::<PathBuf>();
                let copy = join(&pair.in_check_tree);
                let differs = match Stat::at(&copy) {
                    Some(_) => !files::have_same_bytes(&file, &copy).unwrap_or(true),
                    None => !has_extra_packages,
                };
                if differs && !is_installers_note(&file) {
                    found.insert(join(&pair.name).display().to_string());
                }
            }
        }
        found
    }
}

/// Whether the file is one that an installer writes anew in each tree, such as a script with its path.
fn is_installers_note(file: &Path) -> bool {
    let is_module = file.extension().is_some_and(|it| it == "py" || it == "js");
    let is_hidden = paths::name(file.as_os_str()).starts_with(['.', '_']);
    let is_beside_packages = |folder: &Path| match paths::name(folder.as_os_str()) {
        "node_modules" => is_hidden,
        "site-packages" => is_hidden || !is_module,
        _ => may_name_its_place(folder),
    };
    file.is_symlink() || file.parent().is_some_and(is_beside_packages)
}

/// The names of the packages in a virtualenv or a `node_modules`.
fn packages(folder: &Path) -> BTreeSet<String> {
    let names = |folder: &Path| files::names(folder).filter_map(|name| name.into_string().ok());
    if let Some(site_packages) = site_packages(folder) {
        let distribution = |name: String| {
            Some(
                name.strip_suffix(".dist-info")?
                    .split('-')
                    .next()?
                    .to_owned(),
            )
        };
        return names(&site_packages).filter_map(distribution).collect();
    }
    if !folder.ends_with("node_modules") {
        return BTreeSet::new();
    }
    let with_scopes = |name: String| match name.as_bytes()[0] {
        b'.' => Vec::new(),
        b'@' => names(&folder.join(&name))
            .map(|inner| format!("{name}/{inner}"))
            .collect(),
        _ => vec![name],
    };
    names(folder).flat_map(with_scopes).collect()
}
