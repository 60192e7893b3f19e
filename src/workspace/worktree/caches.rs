//! Ignored files that tools make for themselves: build caches, which a worktree keeps, and litter.

use crate::model::Patterns;
use crate::workspace::Snapshot;
use crate::workspace::filesystem::paths;
use std::collections::BTreeSet;
use std::ffi::OsStr;

/// These are the caches that lie beside each kind of manifest. Elsewhere, a folder of such a name
/// may well hold sources.
const BY_MANIFEST: [(&[&str], &[&str]); 4] = [
    (&["Cargo.toml"], &["target"]),
    (
        &[
            "build.gradle",
            "build.gradle.kts",
            "settings.gradle",
            "settings.gradle.kts",
        ],
        &[".gradle", "build"],
    ),
    (&["package.json"], &[".turbo", ".next/cache", ".nx"]),
    (
        &["pyproject.toml", "setup.py", "setup.cfg"],
        &[".mypy_cache", ".ruff_cache", ".tox", ".nox"],
    ),
];

const LITTER: [&str; 14] = [
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".coverage",
    "htmlcov",
    ".nyc_output",
    ".eslintcache",
    ".phpunit.cache",
    ".phpunit.result.cache",
    ".DS_Store",
    ".idea",
    ".vscode",
];
const LITTER_ENDINGS: [&str; 4] = [".pyc", ".tsbuildinfo", ".swp", "~"];

pub fn default_caches(files: &Snapshot) -> Vec<String> {
    let mut found = BTreeSet::new();
    for path in files.paths() {
        let name = paths::name(path.as_ref());
        let caches = BY_MANIFEST
            .iter()
            .filter(|(manifests, _)| manifests.contains(&name))
            .flat_map(|(_, caches)| *caches);
        found.extend(caches.map(|cache| format!("{}{cache}", &path[..path.len() - name.len()])));
    }
    found.into_iter().collect()
}

/// Whether the path is a tool's by-product, which nobody would miss and no check needs.
pub fn is_litter(path: &OsStr) -> bool {
    let is_named_so = |path: &OsStr| LITTER.contains(&paths::name(path));
    is_named_so(path)
        || paths::folders_above(path).any(is_named_so)
        || LITTER_ENDINGS
            .iter()
            .any(|ending| paths::name(path).ends_with(ending))
}

pub(super) struct Caches<'a> {
    written: &'a [String],
    patterns: Patterns<'a>,
}

impl<'a> Caches<'a> {
    pub fn new(written: &'a [String]) -> Self {
        Self {
            written,
            patterns: Patterns::new(written),
        }
    }

    pub fn include(&self, path: &OsStr) -> bool {
        path.to_str().is_some_and(|path| self.patterns.cover(path))
    }

    /// Whether a pattern names the folder on the way to a cache, as `.next/cache` does `.next`.
    pub fn may_lie_below(&self, folder: &OsStr) -> bool {
        self.written.iter().any(|pattern| {
            pattern
                .rsplit('/')
                .skip(1)
                .any(|part| part == paths::name(folder))
        })
    }
}
