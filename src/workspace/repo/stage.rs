//! Lets git commit from a run's tree into the user's repo.
//!
//! A stage is a git folder as a linked worktree has one. It has a `HEAD` and an index of its own,
//! and shares all else with the user's repo: objects, branches, settings and hooks. The tree's own
//! `.git`, in which an agent can write, plays no part.

use super::locks::locks_below;
use crate::disk::remove_all;
use crate::git::{self, Git};
use crate::model::Change;
use crate::text::some_of;
use crate::workspace::filesystem::{PathSet, files};
use crate::workspace::worktree::is_litter;
use crate::workspace::{Base, Tree};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// git reads the settings in this file of the stage after those of the repo.
const SETTINGS: &str = "settings";

/// git loses the entries of a split index that has no checksum, as under `feature.manyFiles`.
const OWN_SETTINGS: &str = "[core]\nsplitIndex = false\n";

/// In this variable git hands `-c` to the programs that it starts. A `-c` still overrides it.
const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";

#[derive(Clone)]
pub struct Stage {
    git_dir: PathBuf,
    tree: Tree,
    /// The tree as it was before any step.
    base: Arc<Base>,
}

impl Stage {
    pub fn open(git_dir: PathBuf, tree: Tree, base: Arc<Base>, branch: &str) -> Result<Self> {
        let repo = tree.checkout.repo.as_ref().context("the repo is gone")?;
        fs::create_dir_all(&git_dir)?;
        let common_dir = repo.common_dir.canonicalize()?;
        fs::write(git_dir.join("commondir"), common_dir.as_os_str().as_bytes())?;
        fs::write(git_dir.join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
        // Only flow's git works in the stage, so any lock in it was left by a git that was killed.
        for lock in locks_below(&git_dir) {
            remove_all(&lock)?;
        }
        repo.lend_keys(&git_dir)?;
        let plain = Git::at(&tree.dir)
            .env("GIT_DIR", &git_dir)
            .env("GIT_WORK_TREE", &tree.dir);
        let mut settings = repo.settings()?.missing_in(&plain, &[""])?;
        settings.extend(OWN_SETTINGS.as_bytes());
        // The settings may hold a login, and only the user can read a temporary file.
        let draft = tempfile::NamedTempFile::new_in(&git_dir)?;
        fs::write(&draft, settings)?;
        draft.persist(git_dir.join(SETTINGS))?;
        Ok(Self {
            git_dir,
            tree,
            base,
        })
    }

    /// Gives the last commit that git has made through the stage at `git_dir`.
    pub fn last_commit(git_dir: &Path) -> Option<String> {
        let log = fs::read(git_dir.join("logs/HEAD")).ok()?;
        let log = String::from_utf8_lossy(&log);
        Some(log.lines().last()?.split(' ').nth(1)?.into())
    }

    pub fn has_lfs(&self) -> bool {
        let repo = self.tree.checkout.repo.as_ref();
        repo.is_some_and(|repo| repo.common_dir.join("lfs/objects").exists())
    }

    /// Gives the environment variables that make git use the stage.
    pub fn variables(&self) -> [(&'static str, OsString); 3] {
        let include = format!("include.path={}", self.git_dir.join(SETTINGS).display());
        let mut parameters = std::env::var_os(PARAMETERS).unwrap_or_default();
        if !parameters.is_empty() {
            parameters.push(" ");
        }
        parameters.push(format!("'{}'", include.replace('\'', r"'\''")));
        [
            ("GIT_DIR", self.git_dir.clone().into()),
            ("GIT_WORK_TREE", self.tree.dir.clone().into()),
            (PARAMETERS, parameters),
        ]
    }

    fn git(&self) -> Git {
        let variables = self.variables().into_iter();
        variables.fold(self.tree.git(), |git, (name, value)| git.env(name, value))
    }

    /// Stages `parent` plus all that has changed in the tree, and gives the id of that tree object.
    /// `known` are the changes that steps have made.
    pub fn fill(&self, parent: &str, known: &[Change]) -> Result<String> {
        let touched = self.touched(known)?;
        let inner_repos: PathSet = self.base.snapshot.repos.iter().collect();
        let inside = touched.iter().filter(|path| inner_repos.covers(path));
        let inside = some_of(inside.map(|path| path.to_string_lossy()));
        ensure!(
            inside.is_empty(),
            "{inside} changed inside a submodule, which a commit of this repo cannot hold; \
             put that back in {}, and make the change in the submodule's own repo",
            self.tree.dir.display()
        );
        let git = self.git();
        remove_all(&self.git_dir.join("index"))?;
        git.bytes(&["read-tree", parent])?;
        // Deletions go first, since a file may have taken a folder's place.
        let (present, gone): (Vec<_>, Vec<_>) = touched.iter().partition(|path| self.has(path));
        for (flag, paths) in [("--force-remove", gone), ("--add", present)] {
            let paths = git::joined(paths.iter().map(|path| path.as_bytes()));
            git.feed(
                &["update-index", flag, "--replace", "-z", "--stdin"],
                &paths,
            )?;
        }
        git.text(&["write-tree"])
    }

    /// Makes `git_dir` a throwaway repo, in which the staged files can be committed just to run the
    /// hooks. It only borrows from the user's repo.
    pub fn copy_for_hooks(
        &self,
        git_dir: &Path,
        branch: &str,
        parent: &str,
        hooks: Option<&str>,
    ) -> Result<()> {
        let repo = self.tree.checkout.repo.as_ref();
        let repo = repo.context("the repo is gone")?;
        let hooks = hooks.map_or_else(|| repo.common_dir.join("hooks"), PathBuf::from);
        let mut settings = format!(
            "[core]\nhooksPath = {}\n[commit]\ngpgSign = false\n[user]\n",
            git::quoted(&hooks)
        );
        for key in ["name", "email"] {
            // The file that sets it may be out of sight in the sandbox.
            if let Ok(value) = self.git().text(&["config", &format!("user.{key}")]) {
                settings += &format!("{key} = {}\n", git::quoted(value.as_ref()));
            }
        }
        repo.share_rules(git_dir, &settings)?;
        repo.lend_keys(git_dir)?;
        git::borrow_objects(git_dir, &repo.common_dir)?;
        fs::write(
            git_dir.join("packed-refs"),
            format!("{parent} refs/heads/{branch}\n"),
        )?;
        for name in ["HEAD", "index"] {
            fs::copy(self.git_dir.join(name), git_dir.join(name))?;
        }
        Ok(())
    }

    /// Gives the paths that `commit` changes, though the tree has no such change. No step, hook or
    /// check has seen those.
    pub fn unmeasured(&self, parent: &str, commit: &str, known: &[Change]) -> Result<Vec<String>> {
        let mut paths = self.listed(&["diff-tree", "-r", "--name-only", "-z", parent, commit])?;
        let touched = self.touched(known)?;
        paths.retain(|path| !touched.contains(path));
        if !paths.is_empty() {
            // A hook may have added a file that was in the tree from the start, as `setup` makes.
            let (committed, differing) = self.compare_with(commit)?;
            paths.retain(|path| {
                differing.contains(path) || (!committed.contains(path) && self.has(path))
            });
        }
        let mut paths: Vec<String> = paths
            .iter()
            .map(|path| path.display().to_string())
            .collect();
        paths.sort();
        Ok(paths)
    }

    /// Stages `commit`. Gives all its paths, and those at which the tree differs from it.
    fn compare_with(&self, commit: &str) -> Result<(HashSet<OsString>, HashSet<OsString>)> {
        let git = self.git();
        git.bytes(&["read-tree", "-m", commit])?;
        git.bytes(&["update-index", "-q", "--refresh"])?;
        Ok((
            self.listed(&["ls-files", "-z"])?,
            self.listed(&["diff-files", "--name-only", "-z"])?,
        ))
    }

    fn listed(&self, args: &[&str]) -> Result<HashSet<OsString>> {
        let listing = self.git().bytes(args)?;
        let paths = git::fields(&listing).map(|path| OsStr::from_bytes(path).to_owned());
        Ok(paths.collect())
    }

    /// Takes back what hooks have done to the tree beyond the commit, which is the stage's `HEAD`.
    pub fn restore(&self, known: &[Change]) -> Result<()> {
        let git = self.git();
        let (committed, differing) = self.compare_with("HEAD")?;
        let mut stale = Vec::new();
        for path in self.touched(known)? {
            if differing.contains(&path) {
                stale.push(path);
            } else if !committed.contains(&path) && self.has(&path) {
                remove_all(&self.tree.dir.join(path))?;
            }
        }
        let stale = git::joined(stale.iter().map(|path| path.as_bytes()));
        git.feed(&["checkout-index", "--force", "-z", "--stdin"], &stale)?;
        Ok(())
    }

    /// Lists the paths that may differ from the base, without the litter that commands have left.
    fn touched(&self, known: &[Change]) -> Result<BTreeSet<OsString>> {
        let before = &self.base.snapshot.files;
        let now = self.tree.snapshot()?;
        let mut touched: BTreeSet<OsString> = known
            .iter()
            .map(|change| change.path.clone().into())
            .collect();
        for (path, entry) in &now.files {
            let is_touched = match before.get(path) {
                Some(old) => old.stat != entry.stat,
                None => !is_litter(path),
            };
            if is_touched {
                touched.insert(path.clone());
            }
        }
        let gone = before.keys().filter(|path| !now.files.contains_key(*path));
        touched.extend(gone.cloned());
        Ok(touched)
    }

    fn has(&self, path: &OsStr) -> bool {
        let path = self.tree.dir.join(path);
        files::file_above(&self.tree.dir, &path).is_none()
            && path.symlink_metadata().is_ok_and(|found| !found.is_dir())
    }
}
