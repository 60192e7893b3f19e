//! The files that an agent has changed, as they are split into code and tests, and shown as diffs.

use crate::attempt;
use crate::model::{Blob, Change, FileMode};
use crate::test_files::{Commands, Split, TestPaths};
use crate::workspace::{Blobs, blob_id, file_diffs};

/// A line `=== PATH` begins a file, and a line `---` parts its old text from its new one. `store`
/// gives the id for a text.
fn changes(text: &str, store: impl Fn(&str) -> String) -> Vec<Change> {
    let blob = |text: &str| {
        (!text.is_empty()).then(|| Blob {
            id: store(text),
            mode: match text.starts_with("->") {
                true => FileMode::Link,
                false => FileMode::File,
            },
            permissions: None,
        })
    };
    let changes = text.split("\n=== ").skip(1).filter_map(|file| {
        let (path, texts) = file.split_once('\n')?;
        let (before, after) = texts.split_once("---\n")?;
        (before != after).then(|| Change {
            path: path.into(),
            before: blob(before),
            after: blob(after),
            empty_folder: None,
        })
    });
    changes.collect()
}

/// What comes before the first file is both the check and the agent's answer.
pub fn split(text: &str) {
    let head = text.split("\n=== ").next().unwrap();
    let changes = changes(text, str::to_owned);
    let commands = Commands::new(&[head.into()], |path| {
        let found = changes.iter().filter(|change| change.path == path);
        let versions = found.flat_map(Change::versions);
        versions.map(|blob| blob.id.clone()).collect()
    });
    let read = |blob: &Blob| Some(blob.id.clone());
    let split = Split::of(&changes, &TestPaths::new(&[]), &commands, &read);
    assert_eq!(split.files.len(), changes.len());
    attempt::fuzz_declarations(head, &split.edits);
}

/// No name and no content keeps flow from reading git's diff, or gives a file another's lines.
pub fn diff(text: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut changes = changes(text, |content| {
        let id = blob_id(content.as_bytes());
        std::fs::write(folder.path().join(&id), content).unwrap();
        id
    });
    for (position, change) in changes.iter_mut().enumerate() {
        // A tree has no path twice, and no file inside another.
        let name = change.path.replace(['/', '\0'], "\n");
        change.path = format!("{position}/{name}x");
    }
    let blobs = Blobs(folder.path().into());
    let lines = |blob: &Option<Blob>| {
        let text = blob
            .as_ref()
            .map(|it| std::fs::read_to_string(blobs.path(it)));
        text.map_or(0, |text| text.unwrap().lines().count())
    };
    for file in file_diffs(&blobs, &changes).unwrap() {
        // git passes over a path that it would not track.
        if file.hunks.is_some() {
            let (before, after) = (lines(&file.before), lines(&file.after));
            assert_eq!(before + file.count('+'), after + file.count('-'));
        }
    }
}
