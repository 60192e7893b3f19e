//! Reads the files that tell how a project is built. One that cannot be read or parsed counts as
//! empty.

use crate::document::read_text;
use serde_json::Value as Json;
use std::path::{Path, PathBuf};

pub struct Folder {
    pub path: PathBuf,
    /// How many folders above it belong to the project, and may hold its dependencies.
    depth: usize,
}

impl Folder {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            depth: 0,
        }
    }

    pub fn join(&self, below: impl AsRef<Path>) -> Self {
        Self {
            path: self.path.join(&below),
            depth: self.depth + below.as_ref().components().count(),
        }
    }

    /// Gives this folder and those above it, each with its relative path, such as `../`.
    pub fn upwards(&self) -> impl Iterator<Item = (String, Self)> {
        self.path
            .ancestors()
            .zip(0..=self.depth)
            .map(|(path, steps)| ("../".repeat(steps), Self::at(path)))
    }

    pub fn has(&self, name: &str) -> bool {
        self.path.join(name).exists()
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    /// Reads the first of these files that exists.
    pub fn read(&self, names: &[&str]) -> Option<String> {
        let path = names
            .iter()
            .map(|name| self.path.join(name))
            .find(|path| path.is_file())?;
        Some(read_text(&path).unwrap_or_default())
    }

    pub fn text(&self, name: &str) -> String {
        self.read(&[name]).unwrap_or_default()
    }

    pub fn json(&self, name: &str) -> Option<Json> {
        self.read(&[name])
            .map(|text| serde_json::from_str(&text).unwrap_or_default())
    }

    pub fn toml(&self, name: &str) -> Option<Json> {
        self.read(&[name])
            .map(|text| toml::from_str(&text).unwrap_or_default())
    }

    /// Lists the folder's entries, sorted by name.
    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.path)
            .into_iter()
            .flatten()
            .flatten();
        let mut names: Vec<String> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        names.sort();
        names
    }
}

/// Makes `command` run in `folder`.
pub fn command_in(folder: &str, command: &str) -> String {
    let folder = if folder.starts_with('-') {
        format!("./{folder}")
    } else {
        folder.into()
    };
    format!("cd {} && {command}", crate::text::shell_word(&folder))
}
