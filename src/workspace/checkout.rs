//! One of the user's repos, or a folder that is none, as a run knows it.

use super::Blobs;
use super::repo::Repo;
use crate::git::{self, Git};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};

const SETTINGS: &str =
    "[core]\nhooksPath = /dev/null\nuntrackedCache = false\n[index]\nsparse = false\n";

pub struct Checkout {
    pub(super) root: PathBuf,
    pub(super) repo: Option<Repo>,
    /// In the run's folder, for what is only needed while a step is at work.
    pub(super) scratch: PathBuf,
    pub(super) blobs: Blobs,
    /// Lets a later flow find the programs that this one has started.
    pub(super) mark: String,
}

impl Checkout {
    /// One that a run has opened. It writes nothing.
    pub(super) fn opened(root: &Path, scratch: &Path, blobs: Blobs, mark: &str) -> Result<Self> {
        Ok(Self {
            root: root.into(),
            repo: Repo::at(root, mark)?,
            scratch: scratch.into(),
            blobs,
            mark: mark.into(),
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

    /// A git that has the checkout's ignore rules and tracks nothing, so it reads no file of `dir`.
    pub(super) fn rules(&self, dir: &Path) -> Git {
        Git::at(dir)
            .marked(&self.mark)
            .env("GIT_DIR", self.rules_dir())
            .env("GIT_WORK_TREE", dir)
    }

    /// The repo at `folder` of the checkout, which is empty for its own.
    pub(super) fn repo_at(&self, folder: &Path) -> Result<Option<Repo>> {
        if folder.as_os_str().is_empty() {
            Ok(self.repo.clone())
        } else {
            Repo::at(&self.root.join(folder), &self.mark)
        }
    }
}
