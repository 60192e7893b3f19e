//! Reads the files that tell how a project is built. One that cannot be read or parsed counts as
//! empty.

use super::commit_files::{CommitFiles, Found};
use crate::document::read_text;
use anyhow::Result;
use serde_json::Value as Json;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

#[derive(Clone)]
pub struct Folder {
    pub path: PathBuf,
    /// How many folders above it belong to the project, and may hold its dependencies.
    depth: usize,
    /// The files that are read in place of those on disk.
    commit: Option<Rc<CommitFiles>>,
}

impl Folder {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            depth: 0,
            commit: None,
        }
    }

    /// Gives the root of a repo as a tree of `commit` would have it.
    pub fn at_commit(root: &Path, commit: &str) -> Result<Self> {
        Ok(Self {
            commit: Some(Rc::new(CommitFiles::of(root, commit)?)),
            ..Self::at(root)
        })
    }

    pub fn join(&self, below: impl AsRef<Path>) -> Self {
        Self {
            path: self.path.join(&below),
            depth: self.depth + below.as_ref().components().count(),
            commit: self.commit.clone(),
        }
    }

    /// Gives this folder and those above it, each with its relative path, such as `../`.
    pub fn upwards(&self) -> impl Iterator<Item = (String, Self)> {
        let above = self.path.ancestors().zip(0..=self.depth);
        above.map(|(path, steps)| {
            let folder = Self {
                commit: self.commit.clone(),
                ..Self::at(path)
            };
            ("../".repeat(steps), folder)
        })
    }

    fn find(&self, name: &str) -> Found {
        let path = self.path.join(name);
        match &self.commit {
            Some(commit) => commit.find(&path),
            None => Found::OnDisk(path),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        match self.find(name) {
            Found::File(_) | Found::Folder(_) => true,
            Found::OnDisk(path) => path.exists(),
            Found::Nothing => false,
        }
    }

    pub fn has_file(&self, name: &str) -> bool {
        match self.find(name) {
            Found::File(_) => true,
            Found::OnDisk(path) => path.is_file(),
            Found::Folder(_) | Found::Nothing => false,
        }
    }

    pub fn has_folder(&self, name: &str) -> bool {
        match self.find(name) {
            Found::Folder(_) => true,
            Found::OnDisk(path) => path.is_dir(),
            Found::File(_) | Found::Nothing => false,
        }
    }

    pub fn has_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.has(name))
    }

    /// Reads the first of these files that exists.
    pub fn read(&self, names: &[&str]) -> Option<String> {
        let name = names.iter().find(|name| self.has_file(name))?;
        let text = match (self.find(name), &self.commit) {
            (Found::File(id), Some(commit)) => commit.text(&id).ok(),
            (Found::OnDisk(path), _) => read_text(&path).ok(),
            _ => None,
        };
        Some(text.unwrap_or_default())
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
        let mut names: BTreeSet<String> = entries
            .filter_map(|entry| entry.file_name().into_string().ok())
            .collect();
        if let Some(commit) = &self.commit {
            names.retain(|name| self.has(name));
            if let Found::Folder(path) = self.find("") {
                names.extend(commit.names(&path));
            }
        }
        names.into_iter().collect()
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
