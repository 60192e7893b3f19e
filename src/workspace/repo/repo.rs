//! Reads the user's git repo, and never writes to it.

use super::commit_index::CommitIndex;
use super::settings::GitSettings;
use crate::git::{self, Git};
use anyhow::{Context, Result};
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

/// These sections decide what is ignored, how files are stored and who commits. Others may hold a
/// login, which does not belong in a folder that an agent reads.
const RULE_SECTIONS: [&str; 5] = ["core.", "filter.", "user.", "author.", "committer."];

type Paths = Arc<HashSet<OsString>>;

#[derive(Clone, Debug)]
pub struct Repo {
    root: PathBuf,
    pub git: Git,
    pub git_dir: PathBuf,
    /// This differs from `git_dir` if the checkout was made with `git worktree`.
    pub common_dir: PathBuf,
    pub object_format: String,
    settings: Arc<OnceLock<GitSettings>>,
    /// The answers of [`Self::left_out`], by commit.
    left_out: Arc<Mutex<HashMap<String, Paths>>>,
    /// The last answer of [`Self::index_of`].
    last_index: Arc<Mutex<Option<Arc<CommitIndex>>>>,
}

impl Repo {
    pub fn at(root: &Path, mark: &str) -> Result<Option<Self>> {
        if !git::is_repo(root) {
            return Ok(None);
        }
        let git = Git::at(root).marked(mark);
        let found = git.text(&[
            "rev-parse",
            "--show-object-format",
            "--git-dir",
            "--git-common-dir",
        ])?;
        // git repeats a flag that it does not know.
        if found.starts_with("--") {
            git::check_git_version(&git.text(&["--version"])?)?;
        }
        let mut lines = found.lines();
        let mut next = || lines.next().context("git does not say where the repo is");
        Ok(Some(Self {
            object_format: next()?.into(),
            git_dir: root.join(next()?),
            common_dir: root.join(next()?),
            root: root.into(),
            git,
            settings: Arc::default(),
            left_out: Arc::default(),
            last_index: Arc::default(),
        }))
    }

    /// Gives the object folders of other repos that this one reads, as after `git clone
    /// --reference`.
    pub fn borrowed_objects(&self) -> Result<Vec<PathBuf>> {
        if !self.common_dir.join("objects/info/alternates").exists() {
            return Ok(Vec::new());
        }
        let args = ["-c", "core.quotePath=false", "count-objects", "-v"];
        let counts = self.git.text(&args)?;
        let stores = counts
            .lines()
            .filter_map(|line| line.strip_prefix("alternate: "));
        Ok(stores.map(PathBuf::from).collect())
    }

    /// Gives the settings that hold in the checkout. They are read only once.
    pub fn settings(&self) -> Result<&GitSettings> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let settings = GitSettings::of(&self.git)?;
        Ok(self.settings.get_or_init(|| settings))
    }

    /// Gives the paths of `commit` that a sparse checkout does not write out.
    pub fn left_out(&self, commit: &str) -> Result<Paths> {
        // This spares most repos a process.
        if !self.git_dir.join("info/sparse-checkout").exists() {
            return Ok(Paths::default());
        }
        let mut known = self.left_out.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(paths) = known.get(commit) {
            return Ok(paths.clone());
        }
        let paths = Arc::new(git::left_out(&self.root, commit)?);
        known.insert(commit.into(), paths.clone());
        Ok(paths)
    }

    /// Gives the index of `commit`. If it is not known, `git` makes it in its folder, `git_dir`, in
    /// which no step may have worked.
    pub fn index_of(&self, commit: &str, git: &Git, git_dir: &Path) -> Result<Arc<CommitIndex>> {
        let last = || (self.last_index.lock()).unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = last().clone().filter(|index| index.commit == commit) {
            return Ok(index);
        }
        let draft = git_dir.join("flow-index");
        let index = Arc::new(CommitIndex::read(git, commit, &self.object_format, &draft)?);
        *last() = Some(index.clone());
        Ok(index)
    }

    /// Gives another git folder this one's settings and rules.
    pub fn share_rules(&self, git_dir: &Path, overrides: &str) -> Result<()> {
        let include = format!(
            "[include]\npath = {}\n",
            git::quoted(&self.common_dir.join("config"))
        );
        let own =
            "[core]\nbare = false\nfsmonitor = false\nsparseCheckout = false\nsplitIndex = false\n";
        git::init(
            git_dir,
            &self.object_format,
            &[&include, own, overrides].concat(),
        )?;
        let other = self.git.clone().env("GIT_DIR", git_dir);
        let missing = self.settings()?.missing_in(&other, &RULE_SECTIONS)?;
        if !missing.is_empty() {
            let mut config = fs::File::options()
                .append(true)
                .open(git_dir.join("config"))?;
            config.write_all(&[&missing, own.as_bytes(), overrides.as_bytes()].concat())?;
        }
        for name in ["info/exclude", "info/attributes", "shallow"] {
            if self.common_dir.join(name).exists() {
                fs::write(git_dir.join(name), fs::read(self.common_dir.join(name))?)?;
            }
        }
        Ok(())
    }

    /// Links git-crypt's keys into `git_dir`, where its filter will look for them.
    pub fn lend_keys(&self, git_dir: &Path) -> Result<()> {
        let keys = [&self.git_dir, &self.common_dir].map(|folder| folder.join("git-crypt"));
        let link = git_dir.join("git-crypt");
        if let Some(keys) = keys.iter().find(|keys| keys.exists() && !link.exists()) {
            std::os::unix::fs::symlink(keys, link)?;
        }
        Ok(())
    }

    /// Gives the commit that is checked out, or `None` before the first commit.
    pub fn head(&self) -> Result<Option<String>> {
        Ok(Some(self.git.text(&["rev-parse", "--revs-only", "HEAD"])?)
            .filter(|commit| !commit.is_empty()))
    }

    /// Gives the branch that is checked out, or `HEAD` if there is none.
    pub fn branch(&self) -> Result<String> {
        let name = self.git.text(&["branch", "--show-current"])?;
        Ok(if name.is_empty() { "HEAD".into() } else { name })
    }
}
