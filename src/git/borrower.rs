use super::git::{Git, borrow_objects, init};
use crate::disk::Temporary;
use anyhow::{Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

const SETTINGS: &str = "[core]\nsplitIndex = false\n[index]\nsparse = false\n\
                        [submodule]\nrecurse = false\n";

/// A throwaway repo with no files, which reads the objects of another. It knows no remote, so its
/// git passes over an object that a partial clone lacks, where that clone's own git would give up.
pub struct Borrower {
    pub git: Git,
    pub git_dir: PathBuf,
    _folder: Temporary,
}

impl Borrower {
    /// `settings` go into its configuration.
    pub fn of(root: &Path, settings: &str) -> Result<Self> {
        let ask = ["rev-parse", "--show-object-format", "--git-common-dir"];
        let found = Git::at(root).text(&ask)?;
        let (format, lender) = found
            .split_once('\n')
            .context("git does not say where the repo is")?;
        let folder = Temporary::new("git")?;
        let [git_dir, files] = ["git", "files"].map(|name| folder.path().join(name));
        fs::create_dir(&files)?;
        init(&git_dir, format, &[SETTINGS, settings].concat())?;
        borrow_objects(&git_dir, &root.join(lender))?;
        Ok(Self {
            git: Git::at(&files)
                .env("GIT_DIR", &git_dir)
                .env("GIT_WORK_TREE", &files),
            git_dir,
            _folder: folder,
        })
    }
}
