//! Files on disk and files compiled into the binary, under one kind of path.

use anyhow::{Context, Result, bail};
use include_dir::{Dir, include_dir};
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

pub const BUILT_IN: &str = "<built-in>";
static PLAYBOOKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/playbooks");
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// A folder's files and folders in order, without hidden ones such as editors make.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = entries(folder);
    paths.retain(|path| {
        path.file_name()
            .is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    paths
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let below = |path: PathBuf| match built_in(&path) {
        Some((root, below)) if root.get_dir(below).is_some() => files_below(&path),
        None if path.is_dir() && !path.is_symlink() => files_below(&path),
        _ => vec![path],
    };
    entries(folder).into_iter().flat_map(below).collect()
}

/// Copies a file that may be built in.
pub fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    match built_in(from).and_then(|(folder, below)| folder.get_file(below)) {
        Some(file) => std::fs::write(to, file.contents()),
        None => std::fs::copy(from, to).map(drop),
    }
}

/// Fails for a file that cannot be reached. If it counted as absent, the next file of its name
/// would silently run in its place.
pub fn is_file(path: &Path) -> Result<bool> {
    use ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound};
    match path.metadata() {
        Ok(found) => Ok(found.is_file()),
        Err(_) if path.is_symlink() => bail!(
            "{} is a link that leads nowhere; mend or remove it",
            path.display()
        ),
        Err(error)
            if matches!(
                error.kind(),
                NotFound | NotADirectory | InvalidFilename | InvalidInput
            ) =>
        {
            Ok(false)
        }
        Err(error) => Err(error).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Gives no entries if the folder cannot be listed, which `Library::check_readable` reports.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = match built_in(folder) {
        Some((root, below)) => {
            let found = if below.as_os_str().is_empty() {
                Some(root)
            } else {
                root.get_dir(below)
            };
            let names = found
                .into_iter()
                .flat_map(Dir::entries)
                .filter_map(|entry| entry.path().file_name());
            names.map(|name| folder.join(name)).collect()
        }
        None => std::fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect(),
    };
    paths.sort();
    paths
}

pub fn built_in(path: &Path) -> Option<(&'static Dir<'static>, &Path)> {
    let path = path.strip_prefix(BUILT_IN).ok()?;
    let below = |folder, name| Some((folder, path.strip_prefix(name).ok()?));
    below(&PLAYBOOKS, "playbooks").or_else(|| below(&TEMPLATES, "templates"))
}

pub fn is_toml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "toml")
}

pub fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

/// Resolves `.` and `..` as written, so that one file has one path.
pub fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = tidied.pop(),
            Component::CurDir => {}
            part => tidied.push(part),
        }
    }
    tidied
}
