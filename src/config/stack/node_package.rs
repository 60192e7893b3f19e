//! Reads a package, and finds the packages of a workspace of npm, pnpm, yarn or bun.

use super::folder::Folder;
use globset::{Glob, GlobSet};
use indexmap::IndexSet;
use serde_json::Value as Json;

/// Builds usually write to one of these folders.
const OUTPUTS: [&str; 4] = ["dist", "build", "out", "lib"];
/// How many files of a folder of tests are read to see what they import.
const SAMPLED_TESTS: usize = 20;

/// A folder with a `package.json`.
pub struct Package {
    /// The path starts at the workspace's root.
    pub path: String,
    pub folder: Folder,
    pub manifest: Json,
}

impl Package {
    pub fn at(root: &Folder, path: &str) -> Option<Self> {
        let folder = root.join(path);
        Some(Self {
            path: path.into(),
            manifest: folder.json("package.json")?,
            folder,
        })
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        // `npm init` writes a test script that always fails.
        self.manifest["scripts"][name]
            .as_str()
            .filter(|script| !script.contains("no test specified"))
    }

    /// Gives the folders that the package's build writes. Any but `dist` is as often source, so it
    /// only counts if git ignores it.
    fn outputs(&self, top: &Self) -> Vec<&'static str> {
        let ignored = format!(
            "{}\n{}",
            top.folder.text(".gitignore"),
            self.folder.text(".gitignore")
        );
        let is_ignored = |name: &str| {
            ignored.lines().any(|line| {
                line.trim().trim_end_matches(['/', '*']).rsplit('/').next() == Some(name)
            })
        };
        OUTPUTS
            .into_iter()
            .filter(|name| *name == "dist" || is_ignored(name))
            .collect()
    }

    pub fn has_built_entry(&self, top: &Self) -> bool {
        let entries = format!(
            "{} {} {}",
            self.manifest["main"], self.manifest["exports"], self.manifest["bin"]
        );
        names_any(&entries, &self.outputs(top))
    }

    pub fn tests_read_its_build(&self, top: &Self) -> bool {
        let outputs = self.outputs(top);
        let mut own_names = vec!["..", "../"];
        own_names.extend(self.manifest["name"].as_str());
        let has_built_entry = self.has_built_entry(top);
        let imports_it = |source: String| {
            let mut quoted = source.split(['"', '\'']);
            quoted.any(|text| {
                (text.starts_with("../") && names_any(text, &outputs))
                    || (has_built_entry && own_names.contains(&text))
            })
        };
        let folders = ["test", "tests", "__tests__", "spec"].map(|name| self.folder.join(name));
        let mut sources = folders.iter().flat_map(|tests| {
            tests
                .names()
                .into_iter()
                .take(SAMPLED_TESTS)
                .map(|name| tests.text(&name))
        });
        self.script("test")
            .is_some_and(|script| names_any(script, &outputs))
            || sources.any(imports_it)
    }

    pub fn builds_before_testing(&self) -> bool {
        let scripts = ["pretest", "test"]
            .into_iter()
            .filter_map(|name| self.script(name));
        let mut words = scripts.flat_map(str::split_whitespace);
        // turbo and nx follow their own graph of tasks.
        words.any(|word| ["build", "compile", "turbo", "nx"].contains(&word))
    }

    pub fn depends_on(&self, other: &Self) -> bool {
        let Some(name) = other.manifest["name"].as_str() else {
            return false;
        };
        ["dependencies", "devDependencies"]
            .iter()
            .any(|kind| self.manifest[kind][name].is_string())
    }
}

/// Whether a path in `text` goes through one of the folders.
fn names_any(text: &str, folders: &[&str]) -> bool {
    text.split(['/', ' ', '"', '\'', '='])
        .any(|part| folders.contains(&part))
}

/// How far `**` reaches in a workspace's list of packages.
const MAX_DEPTH: usize = 4;

pub fn members(root: &Folder, manifest: &Json) -> Vec<Package> {
    let patterns = match root.read(&["pnpm-workspace.yaml"]) {
        Some(text) => pnpm_patterns(&text),
        None => {
            let list = manifest["workspaces"]
                .as_array()
                .or(manifest["workspaces"]["packages"].as_array());
            list.into_iter()
                .flatten()
                .filter_map(|pattern| Some(pattern.as_str()?.to_owned()))
                .collect()
        }
    };
    let paths = folders_matching(root, &patterns);
    paths
        .iter()
        .filter_map(|path| Package::at(root, path))
        .collect()
}

/// Gives the folders below `root` that a workspace's patterns name. One with `!` takes some away.
pub fn folders_matching(root: &Folder, patterns: &[String]) -> IndexSet<String> {
    let mut paths = IndexSet::new();
    for pattern in patterns {
        let parts = pattern
            .trim_start_matches('!')
            .split('/')
            .filter(|part| !["", "."].contains(part));
        let found = parts.fold(vec![String::new()], |parents, part| {
            expand(root, parents, part)
        });
        if pattern.starts_with('!') {
            for path in &found {
                paths.shift_remove(path);
            }
        } else {
            paths.extend(found);
        }
    }
    paths.shift_remove("");
    paths
}

/// Gives the folders in `parents` that one part of a glob matches.
fn expand(root: &Folder, parents: Vec<String>, part: &str) -> Vec<String> {
    if part == "**" {
        let levels = std::iter::successors(Some(parents), |level| {
            Some(expand(root, level.clone(), "*"))
        });
        // Each further `**` would multiply the folders that are found twice.
        let found: IndexSet<String> = levels.take(MAX_DEPTH + 1).flatten().collect();
        return found.into_iter().collect();
    }
    // A set gives an error for a glob that is too large, where a matcher panics.
    let Ok(glob) = Glob::new(part).and_then(|glob| GlobSet::new([glob])) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for parent in parents {
        let fits = |name: &String| name == part || (glob.is_match(name) && !name.starts_with('.'));
        let names = root
            .join(&parent)
            .names()
            .into_iter()
            .filter(|name| name != "node_modules")
            .filter(fits);
        let paths = names.map(|name| {
            if parent.is_empty() {
                name
            } else {
                format!("{parent}/{name}")
            }
        });
        found.extend(paths.filter(|path| root.has_folder(path)));
    }
    found
}

/// Reads the list `packages`, in either of YAML's forms.
fn pnpm_patterns(yaml: &str) -> Vec<String> {
    let lines = yaml
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default());
    let mut lines = lines.skip_while(|line| !line.starts_with("packages:"));
    let inline = lines
        .next()
        .unwrap_or_default()
        .trim_start_matches("packages:")
        .split(',');
    let below = lines.take_while(|line| !line.starts_with(char::is_alphabetic));
    let items = inline
        .chain(below)
        .map(|item| item.trim().trim_start_matches("- "));
    let items = items.map(|item| item.trim_matches([' ', '"', '\'', '[', ']', ',']));
    items
        .filter(|item| !item.is_empty())
        .map(String::from)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_pattern_finds_a_folder_twice_or_is_too_long() {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(root.path().join("a/b")).unwrap();
        let root = Folder::at(root.path());
        let once = expand(&root, vec![String::new()], "**");
        assert_eq!(once, ["", "a", "a/b"]);
        assert_eq!(expand(&root, once.clone(), "**"), once);
        assert!(expand(&root, once, &"?".repeat(200_000)).is_empty());
    }
}
