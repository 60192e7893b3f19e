use super::dependencies::{is_dependency, is_environment};
use super::retarget::{Retarget, resolve};
use crate::disk::paths_in;
use crate::workspace::Snapshot;
use crate::workspace::filesystem::{Stat, files, hash, paths};
use crate::workspace::snapshot::INSTALLERS_FILES;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

/// At most this many entries of an ignored folder are searched for an environment, such as direnv
/// and pixi make.
const MOST_SEARCHED: usize = 64;

/// The ignored files and folders of a checkout that hold its dependencies.
pub struct Installed {
    root: PathBuf,
    pub(super) paths: Vec<OsString>,
}

impl Installed {
    pub fn find(root: &Path, checkout: &Snapshot) -> Self {
        let mut found = Vec::new();
        for path in checkout
            .ignored
            .iter()
            .filter(|path| !super::caches::is_litter(path))
        {
            if is_dependency(root, path) {
                found.push(path.clone());
            } else if paths::name(path).starts_with('.')
                && ![".tox", ".nox", crate::model::FOLDER].contains(&paths::name(path))
            {
                find_environments(root, path, 2, &mut found);
            }
        }
        // A rule such as `.venv/` does not match a link.
        let links = checkout
            .files
            .iter()
            .filter(|(_, entry)| entry.stat.is_link() && entry.stored.is_none());
        let leads_outside = |path: &OsStr| {
            root.join(path)
                .canonicalize()
                .is_ok_and(|real| !real.starts_with(root))
        };
        found.extend(
            links
                .map(|(path, _)| path.clone())
                .filter(|path| is_dependency(root, path) && leads_outside(path)),
        );
        // An editable install builds these files among the sources.
        let is_built = |name: &str| {
            name == "_version.py"
                || (name.ends_with(".so")
                    && (name.contains(".cpython-") || name.contains(".abi3.")))
        };
        found.extend(
            checkout
                .ignored
                .iter()
                .filter(|path| is_built(paths::name(path)))
                .cloned(),
        );
        found.sort();
        Self {
            root: root.into(),
            paths: found,
        }
    }

    pub fn has_virtualenv(&self) -> bool {
        self.paths
            .iter()
            .any(|path| is_environment(&self.root.join(path)))
    }

    /// Gives a hash that changes when a package is installed or removed, in the checkout or in a
    /// virtualenv `outside` it.
    pub fn fingerprint(&self, outside: Option<&Path>) -> u64 {
        let folders = self
            .paths
            .iter()
            .map(|path| self.root.join(path))
            .chain(outside.map(Into::into));
        let of = |folder: PathBuf| {
            let notes = INSTALLERS_FILES
                .iter()
                .chain(&["composer/installed.json", "install-state.gz"]);
            let notes: Vec<_> = notes
                .map(|note| Stat::at(&folder.join(note)).map(|note| note.modified))
                .collect();
            let packages = site_packages(&folder).unwrap_or_else(|| folder.clone());
            let mut packages = files::entries(&packages).unwrap_or_default();
            packages.retain(|(name, _)| !paths::name(name).starts_with(['.', '_']));
            let packages = packages
                .into_iter()
                .map(|(name, stat)| hash((name, stat.inode)));
            hash((folder, notes, packages.fold(0, u64::wrapping_add)))
        };
        folders
            .filter(|folder| !folder.to_string_lossy().ends_with(".egg-info"))
            .map(of)
            .fold(0, u64::wrapping_add)
    }

    /// Whether the folder at `path` makes programs load code from elsewhere in the checkout.
    pub fn leads_back(root: &Path, path: &str) -> bool {
        let folder = root.join(path);
        if let Some(packages) = site_packages(&folder) {
            let retarget = Retarget::new(vec![(root.into(), PathBuf::new())]);
            let is_note = |name: &str| {
                name.ends_with(".pth")
                    || name.ends_with(".egg-link")
                    || name.starts_with("__editable__")
            };
            let mut notes = files::names(&packages).filter(|name| is_note(paths::name(name)));
            return notes.any(|name| {
                fs::read(packages.join(name)).is_ok_and(|text| retarget.text(&text).is_some())
            });
        }

        let packages = paths_in(&folder).into_iter().flat_map(|entry| {
            if files::is_folder(&entry) {
                paths_in(&entry)
            } else {
                vec![entry]
            }
        });
        let mut targets = packages.filter_map(|link| Some(resolve(&link, &link.read_link().ok()?)));
        targets.any(|target| target.starts_with(root) && !target.starts_with(&folder))
    }
}

fn find_environments(root: &Path, folder: &OsStr, depth: u8, found: &mut Vec<OsString>) {
    if depth == 0
        || !files::is_folder(&root.join(folder))
        || root.join(folder).join(".git").exists()
    {
        return;
    }
    let entries = fs::read_dir(root.join(folder)).into_iter().flatten();
    for entry in entries.flatten().take(MOST_SEARCHED) {
        let path = paths::join(folder, &entry.file_name());
        if is_environment(&entry.path()) {
            found.push(path);
        } else {
            find_environments(root, &path, depth - 1, found);
        }
    }
}

pub(super) fn site_packages(environment: &Path) -> Option<PathBuf> {
    let versions = fs::read_dir(environment.join("lib"))
        .ok()
        .filter(|_| is_environment(environment))?;
    versions
        .flatten()
        .map(|version| version.path().join("site-packages"))
        .find(|packages| packages.is_dir())
}
