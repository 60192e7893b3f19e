//! Changes to files.

use crate::model::RepoId;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The prefix of a blob's id when flow does not have the blob's bytes.
pub const LOST: &str = "lost-";

/// What happened to one path. A rename is a deletion and an addition.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
    /// The empty folder that a new file was put in or below. It stays when the file is removed
    /// again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub empty_folder: Option<String>,
}

/// A version of a file, whose bytes are in the run's blobs unless they could not be had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blob {
    pub id: String,
    pub mode: FileMode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permissions: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileMode {
    File,
    Executable,
    Link,
}

/// As in git, two blobs that differ only in `permissions` are the same version.
impl PartialEq for Blob {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id && self.mode == other.mode
    }
}

impl Change {
    pub fn reversed(&self) -> Self {
        self.between(self.after.clone(), self.before.clone())
    }

    /// A change of the same path between other versions.
    pub fn between(&self, before: Option<Blob>, after: Option<Blob>) -> Self {
        Self {
            path: self.path.clone(),
            before,
            after,
            empty_folder: self.empty_folder.clone(),
        }
    }

    /// Whether flow has only noted that the file changed, and lacks a version's bytes. It does so
    /// for a large file that no step writes.
    pub fn is_unkept(&self) -> bool {
        self.versions().any(|blob| blob.id.starts_with(LOST))
    }

    pub fn versions(&self) -> impl Iterator<Item = &Blob> {
        self.before.iter().chain(&self.after)
    }
}

impl FileMode {
    pub fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
        }
    }
}

/// The net effect of a series of changes, with one change for each path.
pub fn net<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Vec<Change> {
    let mut net: BTreeMap<&str, Change> = BTreeMap::new();
    for change in changes {
        net.entry(&change.path)
            .or_insert_with(|| change.clone())
            .after
            .clone_from(&change.after);
    }
    net.into_values()
        .filter(|change| change.before != change.after)
        .collect()
}

/// One step's changes that have reached their destination, in place or by landing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delta {
    pub step: String,
    pub repo: RepoId,
    pub changes: Vec<Change>,
}

impl Delta {
    /// The path as people see it, which begins with the repo's name unless that is the project.
    pub fn shown(&self, path: &str) -> String {
        self.repo.shown(path)
    }
}
