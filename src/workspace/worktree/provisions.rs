//! Provisions are what a worktree has besides the files that git would give it, such as
//! dependencies. They also decide the environment of its programs.

use super::Python;
use super::caches::{Caches, is_litter};
use super::cargo::{self, BUILD_FOLDERS};
use super::dependencies::is_dependency;
use super::retarget::Retarget;
use crate::git;
use crate::process::Environment;
use crate::workspace::Snapshot;
use crate::workspace::filesystem::PathSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// This is stored in an attempt's base by position, so the order of the fields must stay.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provisions {
    /// The paths that were copied or linked in, or that `setup` or `install` has made.
    pub(super) paths: Vec<OsString>,
    pub(super) caches: Vec<String>,
    /// Each pair is a folder of the user's, and the folder that stands for it here. The first is
    /// the checkout. A build folder that stands for no one folder is paired with itself.
    pub(super) moves: Vec<(PathBuf, PathBuf)>,
    pub(super) python: Python,
    /// The checkout's ignored paths that a command might miss here.
    pub lacks: Vec<String>,
    pub has_dependencies: bool,
    /// Whether it has Yarn's map of packages, whose relative paths only an install can mend.
    pub has_stale_map: bool,
    /// Whether an install here would change the user's own dependencies.
    pub shares_dependencies: bool,
    /// The digest of the manifests that its dependencies came from.
    pub installed: String,
}

impl Provisions {
    /// Describes a worktree that the first release made.
    pub(in crate::workspace) fn given(paths: Vec<OsString>) -> Self {
        Self {
            paths,
            shares_dependencies: true,
            ..Self::default()
        }
    }

    pub(in crate::workspace) fn paths(&self) -> Vec<OsString> {
        self.paths.clone()
    }

    /// Whether the worktree has got no ignored file at all.
    pub fn is_bare(&self) -> bool {
        self.paths.is_empty()
    }

    pub(super) fn add(&mut self, paths: impl IntoIterator<Item = OsString>) {
        self.paths.extend(paths);
    }

    /// Gives the `ignored` paths that are neither provisions, caches nor litter.
    pub(super) fn unknown_among(&self, ignored: &[OsString]) -> Vec<OsString> {
        let known = self.paths.iter().collect::<PathSet>();
        let caches = Caches::new(&self.caches);
        ignored
            .iter()
            .filter(|path| !known.covers(path) && !caches.include(path) && !is_litter(path))
            .cloned()
            .collect()
    }

    /// Gives the `ignored` paths that a command might miss in the worktree.
    pub(super) fn missed_among(&self, ignored: &[OsString]) -> Vec<String> {
        let unknown = self.unknown_among(ignored).into_iter();
        let paths = unknown.filter_map(|path| path.into_string().ok());
        paths
            .filter(|path| !path.starts_with(crate::model::FOLDER) && !path.starts_with(".claude"))
            .collect()
    }

    pub(super) fn caches(&self) -> Caches<'_> {
        Caches::new(&self.caches)
    }

    /// Gives a hash that changes when an install in `dir` adds, removes or replaces a package.
    pub fn packages(&self, dir: &Path, ignored: &[OsString]) -> u64 {
        let inside = ignored
            .iter()
            .filter(|path| is_dependency(dir, path))
            .map(|path| dir.join(path));
        let outside = if let Python::Virtualenv(folder) = &self.python {
            self.retarget().path(folder)
        } else {
            None
        };
        inside
            .chain(outside)
            .map(|folder| super::dependencies::contents(&folder))
            .fold(0, u64::wrapping_add)
    }

    /// Gives the worktree's own virtualenv and build folder, if they lie outside it.
    pub fn folders_beside(&self, worktree: &Path) -> impl Iterator<Item = &PathBuf> {
        let folders = self.moves.iter().map(|(_, own)| own);
        folders.filter(move |folder| !folder.starts_with(worktree))
    }

    /// Gives the worktree at `dir` a build folder of its own, wherever Cargo would use a shared one.
    /// Call this once the worktree has its `files`, since they may hold Cargo's configuration.
    pub(super) fn redirect_shared_builds(&mut self, dir: &Path, files: &Snapshot) {
        let packages = cargo::packages(files);
        for folder in &BUILD_FOLDERS {
            let own = folder.own(dir);
            if !self.has_folder(&own) && folder.is_shared(dir, &packages, &self.retarget()) {
                self.moves.push((own.clone(), own));
            }
        }
    }

    fn has_folder(&self, folder: &Path) -> bool {
        self.moves.iter().any(|(_, own)| own == folder)
    }

    pub(super) fn retarget(&self) -> Retarget {
        Retarget::new(self.moves.clone())
    }

    /// Gives the changes to flow's environment that point its paths at the worktree.
    pub fn environment(&self) -> Environment {
        let retarget = self.retarget();
        let mut variables: BTreeMap<String, String> = BTreeMap::new();
        for (name, value) in std::env::vars_os() {
            let (Some(name), Some(value)) = (name.to_str(), value.to_str()) else {
                continue;
            };
            let is_users_own = ["HOME", "TMPDIR", "_"].contains(&name)
                || name.starts_with("XDG_")
                || name.starts_with("FLOW_");
            let moved = value
                .split(':')
                .map(|entry| self.entry(entry, &retarget))
                .collect::<Vec<_>>()
                .join(":");
            if moved != value && !is_users_own {
                variables.insert(name.into(), moved);
            }
        }
        let moved = |folder: &Path| {
            retarget
                .path(folder)
                .unwrap_or_else(|| folder.into())
                .display()
                .to_string()
        };
        let mut put_first = |name: &str, mut entries: Vec<String>| {
            entries.extend(
                variables
                    .remove(name)
                    .or_else(|| std::env::var(name).ok())
                    .filter(|rest| !rest.is_empty()),
            );
            variables.insert(name.into(), entries.join(":"));
        };
        match &self.python {
            Python::Virtualenv(folder) => {
                put_first("PATH", vec![moved(&folder.join("bin"))]);
                variables.insert("VIRTUAL_ENV".into(), moved(folder));
            }
            Python::Shared { imports, .. } if !imports.is_empty() => {
                put_first(
                    "PYTHONPATH",
                    imports.iter().map(|folder| moved(folder)).collect(),
                );
            }
            _ => {}
        }
        if let Some((_, dir)) = self.moves.first() {
            for folder in &BUILD_FOLDERS {
                let own = folder.own(dir);
                if self.has_folder(&own) {
                    variables.insert(folder.variable().into(), own.display().to_string());
                }
            }
        }
        variables.retain(|name, _| !git::REPO_VARIABLES.contains(&name.as_str()));
        Environment {
            set: variables.into_iter().collect(),
            unset: git::REPO_VARIABLES.map(String::from).into(),
        }
    }

    /// Retargets one entry of a variable. An entry that names an ignored file which the worktree
    /// lacks, such as a key, goes on naming the user's file.
    fn entry(&self, entry: &str, retarget: &Retarget) -> String {
        let is_lacked = |(root, dir): &(PathBuf, PathBuf)| {
            let root = format!("{}/", root.display());
            let named = entry
                .split(&root)
                .skip(1)
                .map(|rest| rest.split([' ', ',', '"']).next().unwrap_or(rest));
            named.map(Path::new).any(|path| {
                self.lacks.iter().any(|lacked| path.starts_with(lacked)) && !dir.join(path).exists()
            })
        };
        let moved = retarget
            .text(entry.as_bytes())
            .filter(|_| !self.moves.first().is_some_and(is_lacked));
        moved.map_or_else(
            || entry.into(),
            |moved| String::from_utf8_lossy(&moved).into_owned(),
        )
    }
}
