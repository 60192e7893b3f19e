//! Finds the files and folders that a tool keeps in the user's home, unless a variable moves them.

use std::path::{Path, PathBuf};

/// Where each folder is in the user's home if its variable is not set.
const DEFAULTS: [(&str, &str); 7] = [
    ("BUNDLE_USER_HOME", ".bundle"),
    ("CARGO_HOME", ".cargo"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
];

/// Tools keep their locks and downloads in these folders, which a variable may put anywhere.
pub const WORKING_FOLDERS: [&str; 5] = [
    "$BUNDLE_USER_HOME",
    "$GOCACHE",
    "$GOMODCACHE",
    "$GOPATH/pkg",
    "$GRADLE_USER_HOME",
];

/// Whether a variable leads to a working folder that exists. A job could not make a missing one,
/// and is better off with the tool's default.
pub fn names_working_folder(variable: &str) -> bool {
    let is_its = |place: &&str| place[1..].split('/').next() == Some(variable);
    let mut folders = WORKING_FOLDERS.into_iter().filter(is_its).flat_map(places);
    folders.next().is_some_and(|folder| folder.is_dir())
}

/// Returns the absolute paths that `place` stands for. It may begin with `~`, with a `$VARIABLE`
/// that holds a list of paths, or with a `{program}` for its installations on `PATH`. A `*` stands
/// for each entry of a folder.
pub fn places(place: &str) -> Vec<PathBuf> {
    let (first, rest) = place.split_once('/').unwrap_or((place, ""));
    let home = std::env::home_dir();
    let starts: Vec<PathBuf> = match first.strip_prefix('$') {
        Some(variable) => match std::env::var_os(variable).filter(|value| !value.is_empty()) {
            Some(value) => std::env::split_paths(&value).collect(),
            None => {
                let default = DEFAULTS.iter().find(|(name, _)| *name == variable);
                Vec::from_iter(home.zip(default).map(|(home, (_, it))| home.join(it)))
            }
        },
        None if first == "~" => Vec::from_iter(home),
        None if first.is_empty() => vec!["/".into()],
        None if first.starts_with('{') => installations(first.trim_matches(['{', '}'])),
        None => Vec::new(),
    };
    let starts = starts.into_iter().filter(|start| start.is_absolute());
    let parts = rest.split('/').filter(|part| !part.is_empty());
    // Collecting the components drops a slash at the end.
    let starts = starts.map(|start| start.components().collect()).collect();
    parts.fold(starts, |folders: Vec<PathBuf>, part| {
        folders.iter().flat_map(|it| within(it, part)).collect()
    })
}

fn within(folder: &Path, name: &str) -> Vec<PathBuf> {
    if name != "*" {
        return vec![folder.join(name)];
    }
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

/// Returns the folder above `bin` for each program of this name on `PATH`.
fn installations(program: &str) -> Vec<PathBuf> {
    let programs = places("$PATH").into_iter().map(|bin| bin.join(program));
    let root = |program: PathBuf| Some(program.canonicalize().ok()?.ancestors().nth(2)?.into());
    programs.filter_map(root).collect()
}
