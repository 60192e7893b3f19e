//! The user's own tree, as a run knows it. It may be a repo or a plain folder.

use super::Blobs;
use super::filesystem::Stat;
use super::repo::Repo;
use crate::git::{self, Git};
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

const SETTINGS: &str =
    "[core]\nhooksPath = /dev/null\nuntrackedCache = false\n[index]\nsparse = false\n";

pub struct Checkout {
    pub(super) root: PathBuf,
    pub(super) repo: Option<Repo>,
    /// This part of the run's folder holds files that are only needed while a step is at work.
    pub(super) scratch: PathBuf,
    pub(super) blobs: Blobs,
    /// The mark lets a later flow find the programs that this flow has started.
    pub(super) mark: String,
    /// The ids of the files that this process has hashed, by their stat.
    pub(super) file_ids: Mutex<HashMap<Stat, String>>,
}

impl Checkout {
    /// Describes a checkout that a run has opened already, and writes nothing.
    pub(super) fn opened(root: &Path, scratch: &Path, blobs: Blobs, mark: &str) -> Result<Self> {
        Ok(Self {
            root: root.into(),
            repo: Repo::at(root, mark)?,
            scratch: scratch.into(),
            blobs,
            mark: mark.into(),
            file_ids: Mutex::default(),
        })
    }

    pub fn open(root: &Path, scratch: &Path, blobs: Blobs, mark: &str) -> Result<Self> {
        let checkout = Self::opened(root, scratch, blobs, mark)?;
        match &checkout.repo {
            Some(repo) => repo.share_rules(&checkout.rules_dir(), SETTINGS),
            None => git::init(&checkout.rules_dir(), "sha1", SETTINGS),
        }
        .with_context(|| format!("cannot write in {}", scratch.display()))?;
        Ok(checkout)
    }

    fn rules_dir(&self) -> PathBuf {
        self.scratch.join("rules")
    }

    /// Gives a git that has the checkout's ignore rules. It tracks nothing, so it reads no file.
    pub(super) fn rules(&self, dir: &Path) -> Git {
        Git::at(dir)
            .marked(&self.mark)
            .env("GIT_DIR", self.rules_dir())
            .env("GIT_WORK_TREE", dir)
    }

    /// Finds the repo at `folder` of the checkout. An empty `folder` means the checkout's own repo.
    pub(super) fn repo_at(&self, folder: &Path) -> Result<Option<Repo>> {
        if folder.as_os_str().is_empty() {
            Ok(self.repo.clone())
        } else {
            Repo::at(&self.root.join(folder), &self.mark)
        }
    }
}
