//! Reads the files that tell how a project is built. One that cannot be read or parsed counts as empty.

use crate::document::read_text;
use serde_json::Value as Json;
use std::path::{Path, PathBuf};

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn join(&self, name: impl AsRef<Path>) -> Self {
        Self(self.0.join(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    /// The first of these files that is there.
    pub fn read(&self, names: &[&str]) -> Option<String> {
        let path = names.iter().map(|name| self.0.join(name)).find(|path| path.is_file())?;
        Some(read_text(&path).unwrap_or_default())
    }

    pub fn text(&self, name: &str) -> String {
        self.read(&[name]).unwrap_or_default()
    }

    pub fn json(&self, name: &str) -> Option<Json> {
        self.read(&[name]).map(|text| serde_json::from_str(&text).unwrap_or_default())
    }

    pub fn toml(&self, name: &str) -> Option<Json> {
        self.read(&[name]).map(|text| toml::from_str(&text).unwrap_or_default())
    }

    /// In order.
    pub fn names(&self) -> Vec<String> {
        let entries = std::fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }
}

/// `command`, as run from a folder above.
pub fn command_in(folder: &str, command: &str) -> String {
    let folder = if folder.starts_with('-') { format!("./{folder}") } else { folder.into() };
    format!("cd {} && {command}", crate::text::shell_word(&folder))
}
