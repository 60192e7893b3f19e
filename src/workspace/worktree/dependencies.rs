//! Finds what package managers have installed in a checkout.
//!
//! A folder that cannot be read counts as empty here. Copying it is what reports the error.

use crate::workspace::filesystem::{Stat, files, hash, paths};
use crate::workspace::snapshot::INSTALLERS_FILES;
use rayon::prelude::*;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const NAMES: [&str; 9] = [
    "node_modules",
    "bower_components",
    "vendor",
    "__pypackages__",
    ".bundle",
    ".yarn",
    ".pnp.cjs",
    ".pnp.loader.mjs",
    ".pnp.data.json",
];
/// In these folders an installer writes scripts and notes that hold their own absolute path.
const FOLDERS_WITH_PATHS: [&str; 5] = ["bin", ".bin", "site-packages", "node_modules", "composer"];

/// Hashes the names and sizes of installed files, except for notes that each install rewrites.
pub(super) fn contents(path: &Path) -> u64 {
    let name = paths::name(path.as_os_str());
    match Stat::at(path) {
        _ if super::caches::is_litter(name.as_ref()) || name.ends_with(".egg-info") => 0,
        Some(found) if found.is_folder() && !name.ends_with(".dist-info") => {
            let is_note = |name: &OsStr| {
                paths::name(name).starts_with('.')
                    && path.ends_with("node_modules")
                    && name != ".pnpm"
            };
            let inner = files::names(path).filter(|name| !is_note(name));
            inner
                .map(|name| contents(&path.join(name)))
                .fold(0, u64::wrapping_add)
        }
        found => hash((
            path,
            found
                .filter(|found| !found.is_folder())
                .map(|found| found.size),
        )),
    }
}

/// Lists the files at or below `path` that have changed after `time`, except for by-products.
pub(super) fn files_changed_since(path: &Path, time: i64) -> Vec<PathBuf> {
    fn find(path: PathBuf, found: Stat, time: i64) -> Vec<PathBuf> {
        if !found.is_folder() {
            return Vec::from_iter((found.changed > time).then_some(path));
        }
        let inner = files::entries(&path).unwrap_or_default().into_par_iter();
        inner
            .filter(|(name, _)| !super::caches::is_litter(name) && !is_cache_inside(&path, name))
            .flat_map_iter(|(name, found)| find(path.join(name), found, time))
            .collect()
    }
    let found = path.metadata().map(Stat::from);
    found.map_or(Vec::new(), |found| find(path.into(), found, time))
}

/// Whether an ignored path holds installed dependencies.
pub(super) fn is_dependency(dir: &Path, path: &OsStr) -> bool {
    let is_named_so = |path: &OsStr| {
        NAMES.contains(&paths::name(path)) || paths::name(path).ends_with(".egg-info")
    };
    let full = dir.join(path);
    is_named_so(path)
        || paths::folders_above(path).any(is_named_so)
        || (full.is_dir()
            && (is_environment(&full)
                || INSTALLERS_FILES.iter().any(|note| full.join(note).exists())))
}

pub(super) fn is_environment(folder: &Path) -> bool {
    folder.join("pyvenv.cfg").exists() || folder.join("conda-meta").exists()
}

/// Whether the files directly in this folder of dependencies may name the checkout.
pub(super) fn may_name_its_place(folder: &Path) -> bool {
    let name = paths::name(folder.as_os_str());
    FOLDERS_WITH_PATHS.contains(&name)
        || name.ends_with(".dist-info")
        || name.ends_with(".egg-info")
}

/// Whether this is a bundler's cache among the dependencies, which is built from the user's code.
pub(super) fn is_cache_inside(folder: &Path, name: &OsStr) -> bool {
    [".cache", ".vite", ".vite-temp"]
        .iter()
        .any(|cache| name == *cache)
        && folder.ends_with("node_modules")
}
