//! The files that an agent has changed, as they are split into code and tests.

use crate::model::{Blob, Change, FileMode};
use crate::test_files::{Commands, Split, TestPaths};

/// A line `=== PATH` begins a file, and a line `---` parts its old text from its new one. What comes
/// before the first file is the check.
pub fn split(text: &str) {
    let blob = |text: &str| {
        (!text.is_empty()).then(|| Blob {
            id: text.into(),
            mode: FileMode::File,
            permissions: None,
        })
    };
    let mut parts = text.split("\n=== ");
    let checks: Vec<String> = parts.next().into_iter().map(String::from).collect();
    let changes = parts.filter_map(|file| {
        let (path, texts) = file.split_once('\n')?;
        let (before, after) = texts.split_once("---\n")?;
        (before != after).then(|| Change {
            path: path.into(),
            before: blob(before),
            after: blob(after),
            empty_folder: None,
        })
    });
    let changes: Vec<Change> = changes.collect();
    let commands = Commands::new(&checks, |path| {
        let found = changes.iter().filter(|change| change.path == path);
        let versions = found.flat_map(Change::versions);
        versions.map(|blob| blob.id.clone()).collect()
    });
    let read = |blob: &Blob| Some(blob.id.clone());
    let split = Split::of(&changes, &TestPaths::new(&[]), &commands, &read);
    assert_eq!(split.files.len(), changes.len());
}
