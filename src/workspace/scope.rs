//! What a writer may change.

use super::{Change, manifests};
use crate::document::{Problem, Scalar};
use globset::{Glob, GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::collections::BTreeSet;

const FLOW_FOLDER: &str = crate::project::FOLDER;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// A path or a glob inside a repo, with no `.` or `..` in it.
#[derive(Clone, Debug)]
pub struct Pattern(pub String);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// `None` is everything.
    pub edit: Option<Vec<String>>,
    /// An item's own list. A path must be in both.
    pub narrowed: Option<Vec<String>>,
    pub protect: Vec<String>,
}

/// A pattern matches as a glob and as it is written, since files have names such as `[id].tsx`.
pub(super) struct Patterns<'a> {
    written: &'a [String],
    globs: GlobSet,
}

impl Scalar for Pattern {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let written = String::from_json(value)?;
        let parts: Vec<&str> = written.split('/').filter(|part| !["", "."].contains(part)).collect();
        if written.starts_with('/') || parts.contains(&"..") {
            let problem = Problem::new(format!("`{written}` is outside the repo"));
            return Err(problem.help("write the path from the repo's root, with no `..`"));
        }
        if written.trim().is_empty() || written.contains('\0') {
            return Err(Problem::new("a path cannot be empty, or hold a NUL").help("write one, such as \"src/**\""));
        }
        Ok(Self(if parts.is_empty() { "**".into() } else { parts.join("/") }))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}

impl<'a> Patterns<'a> {
    pub fn new(written: &'a [String]) -> Self {
        let glob = |pattern: &String| GlobBuilder::new(pattern).literal_separator(true).build().ok();
        let globs: Vec<Glob> = written.iter().filter(|pattern| pattern.contains(WILDCARDS)).filter_map(glob).collect();
        Self { written, globs: GlobSet::new(globs).unwrap_or_default() }
    }

    /// Whether the path, or a folder above it, matches.
    pub fn cover(&self, path: &str) -> bool {
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
        folders.any(|path| self.written.iter().any(|pattern| pattern == path) || self.globs.is_match(path))
    }
}

impl Scope {
    /// Gives a test of paths.
    pub fn allows(&self) -> impl Fn(&str) -> bool {
        let lists: Vec<Patterns> =
            [&self.edit, &self.narrowed].into_iter().flatten().map(|list| Patterns::new(list)).collect();
        let protected = Patterns::new(&self.protect);
        let is_flows = |path: &str| path.split('/').next() == Some(FLOW_FOLDER);
        let flows: Vec<String> = self.edit.iter().flatten().filter(|pattern| is_flows(pattern)).cloned().collect();
        move |path| {
            let is_listed = |path: &str| lists.iter().all(|list| list.cover(path)) && !protected.cover(path);
            let has_manifest = || manifests::beside_lock(path).any(|manifest| is_listed(&manifest));
            (is_listed(path) || (has_manifest() && !protected.cover(path)))
                && (!is_flows(path) || Patterns::new(&flows).cover(path))
        }
    }

    /// The changes that it allows, and the others. A changed manifest brings the lock files above it into the scope.
    pub fn divide(&self, changes: Vec<Change>) -> (Vec<Change>, Vec<Change>) {
        let allows = self.allows();
        let locks = self.locks_of(changes.iter().map(|change| change.path.as_str()));
        changes.into_iter().partition(|change| allows(&change.path) || locks.contains(&change.path))
    }

    /// The lock files that may change along with the manifests among `paths`.
    pub fn locks_of<'a>(&self, paths: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
        let allows = self.allows();
        let protected = Patterns::new(&self.protect);
        let locks = paths.filter(|path| allows(path)).flat_map(manifests::locks_above);
        locks.filter(|lock| !protected.cover(lock)).collect()
    }

    pub fn is_limited(&self) -> bool {
        self.edit.is_some() || self.narrowed.is_some() || !self.protect.is_empty()
    }

    /// The tightest list of what may change.
    pub fn editable(&self) -> Option<&[String]> {
        self.narrowed.as_deref().or(self.edit.as_deref())
    }

    pub fn may_overlap(&self, other: &Self) -> bool {
        let overlap = |ours: &Vec<String>, theirs: &Vec<String>| {
            ours.iter().any(|ours| theirs.iter().any(|theirs| may_cover(ours, theirs) || may_cover(theirs, ours)))
        };
        let mut ours = [&self.edit, &self.narrowed].into_iter().flatten();
        ours.all(|ours| [&other.edit, &other.narrowed].into_iter().flatten().all(|theirs| overlap(ours, theirs)))
    }
}

/// Whether the literal prefix of `outer` contains that of `inner`.
fn may_cover(outer: &str, inner: &str) -> bool {
    let prefix =
        |pattern: &str| pattern.find(WILDCARDS).map_or_else(|| format!("{pattern}/"), |end| pattern[..end].into());
    prefix(inner).starts_with(&prefix(outer))
}

#[cfg(test)]
mod tests {
    use super::Scope;

    fn scope(edit: &[&str]) -> Scope {
        Scope { edit: Some(edit.iter().map(|&pattern| pattern.into()).collect()), ..Scope::default() }
    }

    #[test]
    fn a_folder_means_all_below_it_and_a_star_stops_at_a_slash() {
        let scope = scope(&["src", "*.md", "app/[id].tsx"]);
        let allowed = ["src/a/b.rs", "src2/a.rs", "README.md", "docs/a.md", "app/[id].tsx"].map(scope.allows());
        assert_eq!(allowed, [true, false, true, false, true]);
    }

    #[test]
    fn flows_folder_is_protected_unless_edit_names_it() {
        assert!(!Scope::default().allows()(".flow/config.toml"));
        assert!(!scope(&["**"]).allows()(".flow/config.toml"));
        let scope = scope(&["**", ".flow/playbooks"]);
        assert_eq!([".flow/playbooks/a.toml", ".flow/config.toml"].map(scope.allows()), [true, false]);
    }

    #[test]
    fn scopes_overlap_when_one_prefix_contains_the_other() {
        assert!(scope(&["src/**"]).may_overlap(&scope(&["src/api/a.rs"])));
        assert!(scope(&["src/a*"]).may_overlap(&scope(&["src/api"])));
        assert!(scope(&["src"]).may_overlap(&Scope::default()));
        assert!(!scope(&["src/api"]).may_overlap(&scope(&["src/api2"])));
    }
}
