//! What a writer may change.

use crate::model::{Change, Problem, Scalar, manifests};
use globset::{ErrorKind, Glob, GlobBuilder, GlobSet};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};

const FLOW_FOLDER: &str = crate::model::FOLDER;
const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
/// The most bytes in a pattern, which is the limit of a path on Linux.
const MAX_PATTERN: usize = 4096;
/// A set is one regular expression, whose size is limited. This many of the longest patterns fit.
const GLOBS_IN_A_SET: usize = 16;

/// A path inside a repo, with no `.` or `..` in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RepoPath(pub String);

/// A [`RepoPath`] that may be a glob, and is then a valid one.
#[derive(Clone, Debug)]
pub struct Pattern(pub String);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// The patterns that may change. `None` allows every path.
    pub edit: Option<Vec<String>>,
    /// The `edit` list of a fan-out's item. A path must match both lists.
    pub narrowed: Option<Vec<String>>,
    pub protect: Vec<String>,
}

/// Compiled patterns. Each matches both as a glob and literally, since files have names such as
/// `[id].tsx`.
pub struct Patterns<'a> {
    written: HashSet<&'a str>,
    sets: Vec<GlobSet>,
    /// Only a stored run can hold an invalid glob, since [`Pattern`] refuses them.
    has_invalid_glob: bool,
}

impl Scalar for RepoPath {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let written = String::from_json(value)?;
        let parts: Vec<&str> = written
            .split('/')
            .filter(|part| !["", "."].contains(part))
            .collect();
        if written.starts_with('/') || parts.contains(&"..") {
            let problem = Problem::new(format!("`{written}` is outside the repo"));
            return Err(problem.help("write the path from the repo's root, with no `..`"));
        }
        if written.trim().is_empty() || written.contains('\0') {
            return Err(Problem::new("a path cannot be empty, or hold a NUL")
                .help("write one, such as \"src/**\""));
        }
        Ok(Self(if parts.is_empty() {
            "**".into()
        } else {
            parts.join("/")
        }))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}

impl Scalar for Pattern {
    fn from_json(value: &Json) -> Result<Self, Problem> {
        let RepoPath(pattern) = RepoPath::from_json(value)?;
        let shown = || crate::text::excerpt(&pattern, 80);
        if pattern.len() > MAX_PATTERN {
            let problem = Problem::new(format!(
                "`{}` is longer than the limit of {MAX_PATTERN} bytes",
                shown()
            ));
            return Err(problem.help("write a list of shorter patterns"));
        }
        check_glob(&pattern).map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::Regex(_) => "its braces nest too deep".into(),
                kind => kind.to_string(),
            };
            Problem::new(format!("`{}` is not a valid pattern: {cause}", shown()))
                .help("close each `{` and `[`; to match one as it is, write `[{]` or `[[]`")
        })?;
        Ok(Self(pattern))
    }

    fn json_schema() -> Json {
        String::json_schema()
    }
}

fn glob(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
}

fn check_glob(pattern: &str) -> Result<(), globset::Error> {
    if !pattern.contains(WILDCARDS) {
        return Ok(());
    }
    let glob = glob(pattern)?;
    // Compiling is slow, and only braces inside braces can make it fail.
    if pattern.matches('{').count() > 1 {
        GlobSet::new([glob])?;
    }
    Ok(())
}

impl<'a> Patterns<'a> {
    pub fn new(written: &'a [String]) -> Self {
        let wild: Vec<&String> = written
            .iter()
            .filter(|pattern| pattern.contains(WILDCARDS))
            .collect();
        let globs: Vec<Glob> = wild.iter().flat_map(|pattern| glob(pattern)).collect();
        let sets: Vec<GlobSet> = globs
            .chunks(GLOBS_IN_A_SET)
            .flat_map(GlobSet::new)
            .collect();
        let compiled: usize = sets.iter().map(GlobSet::len).sum();
        Self {
            written: written.iter().map(String::as_str).collect(),
            sets,
            has_invalid_glob: compiled < wild.len(),
        }
    }

    /// Whether the path, or a folder above it, matches.
    pub fn cover(&self, path: &str) -> bool {
        let mut folders = path
            .match_indices('/')
            .map(|(end, _)| &path[..end])
            .chain([path]);
        folders.any(|path| {
            self.written.contains(path) || self.sets.iter().any(|set| set.is_match(path))
        })
    }

    /// Like `cover`, but an invalid glob might have meant any path.
    fn protect(&self, path: &str) -> bool {
        self.has_invalid_glob || self.cover(path)
    }
}

impl Scope {
    /// Gives a function that says whether the scope allows a path.
    pub fn allows(&self) -> impl Fn(&str) -> bool {
        let lists: Vec<Patterns> = [&self.edit, &self.narrowed]
            .into_iter()
            .flatten()
            .map(|list| Patterns::new(list))
            .collect();
        let protected = Patterns::new(&self.protect);
        let is_flows = |path: &str| path.split('/').next() == Some(FLOW_FOLDER);
        let flows: Vec<String> = self
            .edit
            .iter()
            .flatten()
            .filter(|pattern| is_flows(pattern))
            .cloned()
            .collect();
        move |path| {
            let is_listed =
                |path: &str| lists.iter().all(|list| list.cover(path)) && !protected.protect(path);
            let has_manifest = || manifests::beside_lock(path).any(|manifest| is_listed(&manifest));
            (is_listed(path) || (has_manifest() && !protected.protect(path)))
                && (!is_flows(path) || Patterns::new(&flows).cover(path))
        }
    }

    /// Splits changes into those that the scope allows and the others. A changed manifest brings
    /// the lock files above it into the scope.
    pub fn divide(&self, changes: Vec<Change>) -> (Vec<Change>, Vec<Change>) {
        let allows = self.allows();
        let locks = self.locks_of(changes.iter().map(|change| change.path.as_str()));
        changes
            .into_iter()
            .partition(|change| allows(&change.path) || locks.contains(&change.path))
    }

    /// The lock files that may change along with the manifests among `paths`.
    pub fn locks_of<'a>(&self, paths: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
        let allows = LazyCell::new(|| self.allows());
        let protected = LazyCell::new(|| Patterns::new(&self.protect));
        let locks = paths.flat_map(|path| {
            manifests::locks_above(path)
                .into_iter()
                .filter(|_| allows(path))
        });
        locks.filter(|lock| !protected.protect(lock)).collect()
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
            let ours = literal_prefixes(ours);
            let theirs = literal_prefixes(theirs);
            starts_any(&ours, &theirs) || starts_any(&theirs, &ours)
        };
        let mut ours = [&self.edit, &self.narrowed].into_iter().flatten();
        ours.all(|ours| {
            [&other.edit, &other.narrowed]
                .into_iter()
                .flatten()
                .all(|theirs| overlap(ours, theirs))
        })
    }
}

/// For each pattern, the text that all paths which it covers start with.
fn literal_prefixes(patterns: &[String]) -> BTreeSet<String> {
    let prefix = |pattern: &String| match pattern.find(|c| WILDCARDS.contains(&c) || c == '\\') {
        Some(end) => pattern[..end].into(),
        None => format!("{pattern}/"),
    };
    patterns.iter().map(prefix).collect()
}

/// Whether one of `outer` is the start of one of `inner`.
fn starts_any(outer: &BTreeSet<String>, inner: &BTreeSet<String>) -> bool {
    outer.iter().any(|start| {
        inner
            .range::<String, _>(start..)
            .next()
            .is_some_and(|next| next.starts_with(start))
    })
}

#[cfg(test)]
mod tests {
    use super::Scope;

    fn scope(edit: &[&str]) -> Scope {
        Scope {
            edit: Some(edit.iter().map(|&pattern| pattern.into()).collect()),
            ..Scope::default()
        }
    }

    #[test]
    fn a_folder_means_all_below_it_and_a_star_stops_at_a_slash() {
        let scope = scope(&["src", "*.md", "app/[id].tsx"]);
        let allowed = [
            "src/a/b.rs",
            "src2/a.rs",
            "README.md",
            "docs/a.md",
            "app/[id].tsx",
        ]
        .map(scope.allows());
        assert_eq!(allowed, [true, false, true, false, true]);
    }

    #[test]
    fn a_stored_protect_list_with_an_invalid_glob_allows_nothing() {
        assert!(!Scope {
            protect: vec!["b/*.{txt,md".into()],
            ..Scope::default()
        }
        .allows()("b/a.txt"));
    }

    #[test]
    fn a_set_holds_the_longest_patterns() {
        for part in ["*a", "?", "{a,b}", "[!a]", "/**/a", "é"] {
            let pattern = format!("*{}", part.repeat((super::MAX_PATTERN - 1) / part.len()));
            assert!(
                !super::Patterns::new(&vec![pattern; super::GLOBS_IN_A_SET]).has_invalid_glob,
                "{part}"
            );
        }
    }

    #[test]
    fn flows_folder_is_protected_unless_edit_names_it() {
        assert!(!Scope::default().allows()(".flow/config.toml"));
        assert!(!scope(&["**"]).allows()(".flow/config.toml"));
        let scope = scope(&["**", ".flow/playbooks"]);
        assert_eq!(
            [".flow/playbooks/a.toml", ".flow/config.toml"].map(scope.allows()),
            [true, false]
        );
    }

    #[test]
    fn scopes_overlap_when_one_prefix_contains_the_other() {
        assert!(scope(&["src/**"]).may_overlap(&scope(&["src/api/a.rs"])));
        assert!(scope(&["src/a*"]).may_overlap(&scope(&["src/api"])));
        assert!(scope(&["src"]).may_overlap(&Scope::default()));
        assert!(!scope(&["src/api"]).may_overlap(&scope(&["src/api2"])));
    }
}
