use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What happened to one path. A rename is a deletion and an addition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
}

/// A version of a file, whose bytes are in the run's [`super::Blobs`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blob {
    pub id: String,
    pub mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    File,
    Executable,
    Link,
}

impl Change {
    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), before: self.after.clone(), after: self.before.clone() }
    }
}

impl Mode {
    pub(super) fn from_octal(octal: &str) -> Option<Self> {
        [Self::File, Self::Executable, Self::Link].into_iter().find(|mode| mode.octal() == octal)
    }

    pub(super) fn octal(self) -> &'static str {
        match self {
            Self::File => "100644",
            Self::Executable => "100755",
            Self::Link => "120000",
        }
    }
}

/// What a series of changes comes to, by path.
pub fn net<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Vec<Change> {
    let mut net: BTreeMap<&str, Change> = BTreeMap::new();
    for change in changes {
        net.entry(&change.path).or_insert_with(|| change.clone()).after.clone_from(&change.after);
    }
    net.into_values().filter(|change| change.before != change.after).collect()
}
