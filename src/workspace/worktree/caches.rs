//! Ignored files that tools make for themselves: build caches, which a worktree keeps, and litter.

use crate::workspace::paths;
use crate::workspace::scope::Patterns;
use std::ffi::OsStr;

const BY_STACK: [(&str, &[&str]); 4] = [
    ("cargo", &["**/target"]),
    ("gradle", &["**/.gradle", "**/build"]),
    ("npm", &["**/.turbo", "**/.next/cache", ".nx"]),
    ("python", &["**/.mypy_cache", "**/.ruff_cache", "**/.tox", "**/.nox"]),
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

pub fn default_caches(stack: &[String]) -> Vec<String> {
    let used = BY_STACK.iter().filter(|(name, _)| stack.iter().any(|used| used == name));
    used.flat_map(|(_, caches)| caches.iter().map(|&cache| cache.into())).collect()
}

/// Whether it is something that nobody would miss, and that no check needs.
pub(super) fn is_litter(path: &OsStr) -> bool {
    let is_named_so = |path: &OsStr| LITTER.contains(&paths::name(path));
    is_named_so(path)
        || paths::folders_above(path).any(is_named_so)
        || LITTER_ENDINGS.iter().any(|ending| paths::name(path).ends_with(ending))
}

pub(super) struct Caches<'a> {
    written: &'a [String],
    patterns: Patterns<'a>,
}

impl<'a> Caches<'a> {
    pub fn new(written: &'a [String]) -> Self {
        Self { written, patterns: Patterns::new(written) }
    }

    pub fn include(&self, path: &OsStr) -> bool {
        path.to_str().is_some_and(|path| self.patterns.cover(path))
    }

    /// Whether a pattern names the folder on the way to a cache, as `.next/cache` does `.next`.
    pub fn may_lie_below(&self, folder: &OsStr) -> bool {
        self.written.iter().any(|pattern| pattern.rsplit('/').skip(1).any(|part| part == paths::name(folder)))
    }
}
