//! Keeps a worktree's Cargo builds out of a folder that others build in too.
//!
//! Cargo gives a package's binaries the same names in every copy of a project, and goes by the
//! times of the sources. So in a shared folder it takes one tree's binaries for another's.

use super::retarget::Retarget;
use crate::disk::read_plain;
use crate::workspace::Snapshot;
use crate::workspace::filesystem::paths;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

const MANIFEST: &str = "Cargo.toml";

/// Cargo refuses files that include each other in a circle, and flow stops at this depth.
const MAX_INCLUDES: usize = 8;

/// One of the folders that Cargo builds in.
pub(super) struct BuildFolder {
    /// Its key under `[build]` in Cargo's configuration.
    key: &'static str,
    /// The variables that override the key, the strongest first.
    variables: &'static [&'static str],
    /// Its path beside a manifest, if nothing sets it.
    default: Option<&'static str>,
    /// The path of a worktree's own folder in its slot.
    own: &'static str,
}

/// This folder of a slot holds all that Cargo builds outside the worktree.
pub(super) const OWN_TARGET: &str = ".cargo-target";

pub(super) const BUILD_FOLDERS: [BuildFolder; 2] = [
    BuildFolder {
        key: "target-dir",
        variables: &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"],
        default: Some("target"),
        own: OWN_TARGET,
    },
    BuildFolder {
        key: "build-dir",
        variables: &["CARGO_BUILD_BUILD_DIR"],
        default: None,
        own: ".cargo-target/build-dir",
    },
];

/// A folder as a file of Cargo's configuration names it.
#[derive(Clone)]
struct Setting {
    written: String,
    /// The folder that a relative path starts at.
    base: PathBuf,
}

impl BuildFolder {
    /// The variable that wins over every other way to set the folder.
    pub fn variable(&self) -> &'static str {
        self.variables[0]
    }

    /// The folder that the worktree at `dir` gets in place of a shared one.
    pub fn own(&self, dir: &Path) -> PathBuf {
        dir.with_file_name(self.own)
    }

    /// The paths that flow's own environment gives for the folder, the strongest first.
    pub fn in_environment(&self) -> impl Iterator<Item = PathBuf> {
        let values = self.variables.iter().filter_map(std::env::var_os);
        values.filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    /// Whether Cargo would build outside the worktree at `dir`, if it were started in one of the
    /// folders of `packages`.
    pub fn is_shared(&self, dir: &Path, packages: &[PathBuf], retarget: &Retarget) -> bool {
        let moved = |path: PathBuf| retarget.path(&path).unwrap_or(path);
        let from_variable = self.in_environment().next().map(moved);
        let home = std::env::var_os("CARGO_HOME").filter(|home| !home.is_empty());
        let home = home.map(|home| moved(home.into()));
        let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
        let home = dir.join(home.unwrap_or_default());
        let real_dir = dir.canonicalize().unwrap_or_else(|_| dir.into());

        let mut settings: HashMap<PathBuf, Option<Setting>> = HashMap::new();
        let mut setting_in = |folder: PathBuf| {
            let known = settings.entry(folder);
            known.or_insert_with_key(|it| self.setting_in(it)).clone()
        };
        packages.iter().any(|package| {
            let package = real_dir.join(package);
            let folder = match &from_variable {
                Some(path) => Some(package.join(expand(&path.to_string_lossy(), &package, &home))),
                None => package
                    .ancestors()
                    .map(|above| above.join(".cargo"))
                    .chain([home.clone()])
                    .find_map(&mut setting_in)
                    .map(|found| found.base.join(expand(&found.written, &package, &home)))
                    .or_else(|| Some(package.join(self.default?))),
            };
            folder.is_some_and(|folder| leads_outside(&folder, &real_dir))
        })
    }

    /// Reads the configuration in a folder such as `.cargo`. Cargo prefers the file's older name.
    fn setting_in(&self, folder: &Path) -> Option<Setting> {
        let files = ["config", "config.toml"].map(|name| folder.join(name));
        self.setting_of(files.iter().find(|file| file.is_file())?, MAX_INCLUDES)
    }

    /// A file that cannot be read sets nothing, since Cargo then builds nothing either.
    fn setting_of(&self, file: &Path, depth: usize) -> Option<Setting> {
        let config: serde_json::Value = toml::from_str(&read_plain(file).ok()?).ok()?;
        let folder = file.parent()?;
        if let Some(written) = config["build"][self.key].as_str() {
            return Some(Setting {
                written: written.into(),
                base: folder.parent()?.into(),
            });
        }
        let depth = depth.checked_sub(1)?;
        config["include"].as_array()?.iter().rev().find_map(|item| {
            let path = item.as_str().or(item["path"].as_str())?;
            self.setting_of(&folder.join(path), depth)
        })
    }
}

/// Lists the folders that hold a manifest, as paths from the tree's root.
pub(super) fn packages(files: &Snapshot) -> Vec<PathBuf> {
    let manifests = files.paths().filter(|path| path.ends_with(MANIFEST));
    let manifests = manifests.filter(|path| paths::name(path.as_ref()) == MANIFEST);
    manifests
        .filter_map(|path| Some(Path::new(path).parent()?.into()))
        .collect()
}

/// Lists the links named `target` that are in no commit, and that git does not ignore either. A
/// rule such as `target/` does not match a link.
pub(super) fn target_links(root: &Path, files: &Snapshot) -> Vec<OsString> {
    let links = files.files.iter().filter(|(path, entry)| {
        entry.stat.is_link()
            && entry.stored.is_none()
            && paths::name(path) == "target"
            && root.join(path).with_file_name(MANIFEST).exists()
    });
    links.map(|(path, _)| path.clone()).collect()
}

/// Fills in those of Cargo's placeholders that decide where a path leads.
fn expand(written: &str, package: &Path, home: &Path) -> String {
    written
        .replace("{workspace-root}", &package.to_string_lossy())
        .replace("{cargo-cache-home}", &home.to_string_lossy())
}

/// Follows the links in as much of `path` as exists. A path that cannot be followed counts as
/// leading outside.
fn leads_outside(path: &Path, dir: &Path) -> bool {
    let Some(existing) = path.ancestors().find(|it| it.symlink_metadata().is_ok()) else {
        return true;
    };
    let mut missing = path.components().skip(existing.components().count());
    missing.any(|part| part == Component::ParentDir)
        || !existing
            .canonicalize()
            .is_ok_and(|real| real.starts_with(dir))
}
