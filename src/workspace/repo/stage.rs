//! Lets git commit from a run's tree into the user's repo.
//!
//! A stage is a git folder as a linked worktree has one. It has a `HEAD` and an index of its own,
//! and shares all else with the user's repo: objects, branches, settings and hooks. The tree's own
//! `.git`, in which an agent can write, plays no part.

use super::locks::locks_below;
use super::repo::Repo;
use crate::disk::remove_all;
use crate::git::{self, Git};
use crate::model::Change;
use crate::text::some_of;
use crate::workspace::filesystem::{PathSet, Stat, files, paths};
use crate::workspace::worktree::{is_litter, move_head};
use crate::workspace::{Base, Snapshot, Tree};
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// git reads the settings in this file of the stage after those of the repo.
const SETTINGS: &str = "settings";

/// While this file names a commit, `git commit` makes that its second parent.
const MERGE_HEAD: &str = "MERGE_HEAD";

/// git loses the entries of a split index that has no checksum, as under `feature.manyFiles`. The
/// index itself says which files the tree lacks, so the checkout's sparse patterns play no part.
const OWN_SETTINGS: &str = "[core]\nsplitIndex = false\nsparseCheckout = false\n";

/// In this variable git hands `-c` to the programs that it starts. A `-c` still overrides it.
const PARAMETERS: &str = "GIT_CONFIG_PARAMETERS";

#[derive(Clone)]
pub struct Stage {
    git_dir: PathBuf,
    tree: Tree,
    /// The tree as it was before any step.
    base: Arc<Base>,
}

/// What [`Stage::fill`] has staged.
pub struct Staged {
    /// The id of the tree object.
    pub files: String,
    snapshot: Arc<Snapshot>,
    touched: Touched,
}

/// How the tree may differ from its base at one moment.
#[derive(Clone)]
pub struct Touched {
    /// Each path comes with whether the tree has a file of that very name.
    paths: BTreeMap<OsString, bool>,
    /// Whether the tree and the commit are known to be just what was staged.
    is_as_staged: bool,
}

impl Stage {
    pub fn open(git_dir: PathBuf, tree: Tree, base: Arc<Base>, branch: &str) -> Result<Self> {
        let repo = tree.checkout.repo.as_ref().context("the repo is gone")?;
        // git keeps the stage's `HEAD` and its log in this folder if the repo uses reftable.
        fs::create_dir_all(git_dir.join("reftable"))?;
        join(&git_dir, repo)?;
        // git needs this file to see a git folder here, even where it keeps `HEAD` elsewhere.
        let head = format!("refs/heads/{branch}");
        fs::write(git_dir.join("HEAD"), format!("ref: {head}\n"))?;
        // Only flow's git works in the stage, so any lock in it was left by a git that was killed.
        for lock in locks_below(&git_dir) {
            remove_all(&lock)?;
        }
        remove_all(&git_dir.join(MERGE_HEAD))?;
        repo.lend_keys(&git_dir)?;
        let plain = Git::at(&tree.dir)
            .env("GIT_DIR", &git_dir)
            .env("GIT_WORK_TREE", &tree.dir);
        plain.bytes(&["symbolic-ref", "HEAD", &head])?;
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

    /// Gives the last commit that git has made through the stage at `git_dir`, for the repo at
    /// `root`. It gives `None` while the branch does not exist.
    pub fn last_commit(git_dir: &Path, root: &Path) -> Result<Option<String>> {
        if !git_dir.join("HEAD").exists() {
            return Ok(None);
        }
        // The project may have been moved since the stage was opened.
        join(git_dir, &Repo::at(root, "")?.context("the repo is gone")?)?;
        let git = Git::at(root).env("GIT_DIR", git_dir);
        // If `HEAD` has no log, git shows the branch's, which has anyone's commits.
        if !git.output(&["reflog", "exists", "HEAD"])?.status.success() {
            return Ok(None);
        }
        let log = [
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%H %gs",
        ];
        let log = git.output(&[&log[..], &["HEAD", "--"]].concat())?;
        let log = String::from_utf8_lossy(&log.stdout);
        let mut entries = log.lines().filter_map(|line| line.split_once(' '));
        // An entry with no message only says that `HEAD` was pointed at the branch.
        let made = entries.find(|(_, message)| !message.is_empty());
        Ok(made.map(|(commit, _)| commit.into()))
    }

    pub fn has_lfs(&self) -> bool {
        let repo = self.tree.checkout.repo.as_ref();
        repo.is_some_and(|repo| repo.common_dir.join("lfs/objects").exists())
    }

    /// Has the next commit merge `commit`.
    pub fn add_parent(&self, commit: &str) -> Result<()> {
        Ok(fs::write(
            self.git_dir.join(MERGE_HEAD),
            format!("{commit}\n"),
        )?)
    }

    /// Whether there is a `pre-push` hook other than the one with which LFS uploads its files.
    /// `hooks` is the folder that the settings name, if any.
    pub fn has_own_push_hook(&self, hooks: Option<&str>) -> bool {
        let repo = self.tree.checkout.repo.as_ref();
        let usual = repo.map(|repo| repo.common_dir.join("hooks"));
        let folder = hooks.map(|hooks| self.tree.dir.join(hooks)).or(usual);
        let hook = folder.and_then(|folder| fs::read(folder.join("pre-push")).ok());
        let is_own =
            |line: &str| !line.is_empty() && !line.starts_with('#') && !line.contains("lfs");
        String::from_utf8_lossy(&hook.unwrap_or_default())
            .lines()
            .any(is_own)
    }

    /// Gives the environment variables that make git use the stage.
    pub fn variables(&self) -> [(&'static str, OsString); 3] {
        let include = format!("include.path={}", self.git_dir.join(SETTINGS).display());
        let mut parameters = std::env::var_os(PARAMETERS).unwrap_or_default();
        if !parameters.is_empty() {
            parameters.push(" ");
        }
        parameters.push(format!("'{}'", include.replace('\'', r"'\''")));
        parameters.push(format!(" '{}'", git::REFTABLE_WAIT));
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

    /// Stages `parent` plus all that has changed in the tree. `known` are the changes that steps
    /// have made.
    pub fn fill(&self, parent: &str, known: &[Change]) -> Result<Staged> {
        let now = self.tree.snapshot()?;
        let touched = self.touched_paths(known, &now);
        let inner_repos: PathSet = self.base.snapshot.repos.iter().collect();
        let inside = touched.keys().filter(|path| inner_repos.covers(path));
        let inside = some_of(inside.map(|path| path.to_string_lossy()));
        ensure!(
            inside.is_empty(),
            "{inside} changed inside a submodule, which a commit of this repo cannot hold; \
             put that back in {}, and make the change in the submodule's own repo",
            self.tree.dir.display()
        );
        let git = self.git();
        let repo = self.tree.checkout.repo.as_ref();
        let repo = repo.context("the repo is gone")?;
        let index = repo.index_of(parent, &git, &self.git_dir)?;
        let file = self.git_dir.join("index");
        index.write(&file, &self.tree.dir, |entry| now.exact_copy(entry))?;
        // A sparse tree lacks files that stay in the commit, even if a hook runs `git add --all`.
        let absent = index.entries().map(|entry| entry.path).filter(|&path| {
            !now.files.contains_key(path)
                && !touched.contains_key(path)
                && Stat::at(&self.tree.dir.join(path)).is_none()
        });
        git.skip_files(absent.map(OsStr::as_bytes))?;
        // Deletions go first, since a file may have taken a folder's place.
        let (present, gone): (Vec<_>, Vec<_>) = touched.keys().partition(|path| touched[*path]);
        for (flag, paths) in [("--force-remove", gone), ("--add", present)] {
            if !paths.is_empty() {
                let paths = git::joined(paths.iter().map(|path| path.as_bytes()));
                let update = ["update-index", flag, "--replace", "-z", "--stdin"];
                git.feed(&update, &paths)?;
            }
        }
        Ok(Staged {
            files: git.text(&["write-tree"])?,
            snapshot: now,
            touched: Touched {
                paths: touched,
                is_as_staged: true,
            },
        })
    }

    /// Looks at the tree once git has committed. `staged` is given if the commit has exactly those
    /// files.
    pub fn look_after_commit(&self, known: &[Change], staged: Option<Staged>) -> Result<Touched> {
        let now = self.tree.snapshot()?;
        Ok(match staged {
            Some(staged) if staged.snapshot.shares_files_with(&now) => staged.touched,
            _ => Touched {
                paths: self.touched_paths(known, &now),
                is_as_staged: false,
            },
        })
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
        fs::write(git_dir.join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
        fs::copy(self.git_dir.join("index"), git_dir.join("index"))?;
        if self.git_dir.join(MERGE_HEAD).exists() {
            fs::copy(self.git_dir.join(MERGE_HEAD), git_dir.join(MERGE_HEAD))?;
        }
        Ok(())
    }

    /// Gives the paths that `commit` changes, though the tree has no such change. No step, hook or
    /// check has seen those.
    pub fn unmeasured(&self, parent: &str, commit: &str, touched: &Touched) -> Result<Vec<String>> {
        let mut paths = self.listed(&["diff-tree", "-r", "--name-only", "-z", parent, commit])?;
        paths.retain(|path| !touched.paths.contains_key(path));
        if !paths.is_empty() {
            // A hook may have added a file that was in the tree from the start, as `setup` makes.
            let (committed, differing) = self.compare_with(commit)?;
            paths.retain(|path| {
                let is_absent = Stat::at(&self.tree.dir.join(path)).is_none();
                is_absent || differing.contains(path) || !committed.contains(path)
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

    /// Brings the tree in line with `commit`, which is the stage's `HEAD` and makes these `changes`.
    pub fn follow_commit(&self, commit: &str, changes: &[Change], touched: Touched) -> Result<()> {
        let changed: HashSet<&OsStr> = changes.iter().map(|it| it.path.as_ref()).collect();
        // git passes over a new file that it would not track, such as one with `.GIT` in its path.
        let is_taken = |(path, &is_present): (&OsString, &bool)| {
            !is_present
                || changed.contains(path.as_os_str())
                || self.base.snapshot.files.contains_key(path)
        };
        if !touched.is_as_staged || !touched.paths.iter().all(is_taken) {
            self.restore(commit, touched.paths)?;
        }
        move_head(&self.tree.dir, commit, &self.git_dir.join("index"))
    }

    /// Takes back what hooks have done to the tree beyond the commit.
    fn restore(&self, commit: &str, touched: BTreeMap<OsString, bool>) -> Result<()> {
        let (committed, differing) = self.compare_with(commit)?;
        let mut stale = Vec::new();
        for (path, is_present) in touched {
            if differing.contains(&path) {
                stale.push(path);
            } else if !committed.contains(&path) && is_present {
                remove_all(&self.tree.dir.join(path))?;
            }
        }
        let stale = git::joined(stale.iter().map(|path| path.as_bytes()));
        let check_out = ["checkout-index", "--force", "-z", "--stdin"];
        self.git().feed(&check_out, &stale).map(drop)
    }

    /// Lists the paths that may differ from the base, without the litter that commands have left.
    /// Each comes with whether the tree has a file of that very name.
    fn touched_paths(&self, known: &[Change], now: &Snapshot) -> BTreeMap<OsString, bool> {
        let before = &self.base.snapshot.files;
        let mut touched: BTreeSet<OsString> = known
            .iter()
            .map(|change| change.path.clone().into())
            .collect();
        let mut still_there = 0;
        for (path, entry) in now.files.iter() {
            let old = before.get(path);
            still_there += usize::from(old.is_some());
            let is_touched = match old {
                Some(old) => old.stat != entry.stat,
                None => !is_litter(path),
            };
            if is_touched {
                touched.insert(path.clone());
            }
        }
        let gone = before.keys().filter(|path| !now.files.contains_key(*path));
        touched.extend(gone.take(before.len() - still_there).cloned());

        // Where case makes no difference, a renamed file can still be reached by its old name.
        let listed = touched
            .iter()
            .filter_map(|path| now.files.get_key_value(path));
        let new_names: HashMap<String, Stat> = listed
            .map(|(path, entry)| (paths::caseless(path), entry.stat))
            .collect();
        let is_old_name = |path: &OsString| {
            !now.files.contains_key(path)
                && new_names.get(&paths::caseless(path)).copied()
                    == Stat::at(&self.tree.dir.join(path))
        };
        let with_presence = |path: OsString| {
            let is_present = self.has(&path) && !is_old_name(&path);
            (path, is_present)
        };
        touched.into_iter().map(with_presence).collect()
    }

    fn has(&self, path: &OsStr) -> bool {
        let path = self.tree.dir.join(path);
        files::file_above(&self.tree.dir, &path).is_none()
            && path.symlink_metadata().is_ok_and(|found| !found.is_dir())
    }
}

/// Has the stage at `git_dir` share all but its `HEAD` and its index with the repo.
fn join(git_dir: &Path, repo: &Repo) -> Result<()> {
    let common_dir = repo.common_dir.canonicalize()?;
    Ok(fs::write(
        git_dir.join("commondir"),
        common_dir.as_os_str().as_bytes(),
    )?)
}
