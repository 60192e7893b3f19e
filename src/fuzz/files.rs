//! Lets one input stand for a folder of files.

use std::fs;
use std::path::{Component, Path};
use tempfile::TempDir;

/// A line `=== PATH` begins a file. `$ROOT` becomes the path of the folder.
pub fn unpack(text: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path();
    for file in format!("\n{text}").split("\n=== ").skip(1) {
        let (name, content) = file.split_once('\n').unwrap_or((file, ""));
        let mut parts = Path::new(name).components();
        if !parts.all(|part| matches!(part, Component::Normal(_))) {
            continue;
        }
        let path = root.join(name);
        // A name that no file can have is left out.
        _ = fs::create_dir_all(path.parent().filter(|_| !name.is_empty()).unwrap_or(root));
        _ = fs::write(path, content.replace("$ROOT", &root.to_string_lossy()));
    }
    folder
}
