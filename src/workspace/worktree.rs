//! A private copy of a tree. It is a repo of its own that borrows the user's objects, so the user's
//! `.git` never hears of it, and any number can be made at once.

use super::git;
use super::scope::Patterns;
use super::{Change, Snapshot, Tree};
use anyhow::{Context, Result};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

pub struct Worktree {
    pub tree: Tree,
    /// What `setup` changed, which is no step's work. `None` until it has run.
    setup: Option<Vec<Change>>,
    /// The ignored files that its last user left, if a reset has changed nothing else than its source says.
    leftovers: Option<Vec<String>>,
}

/// The ignored files that a worktree gets from the user's tree.
#[derive(Clone, Debug, Default)]
pub struct Furnishing {
    pub root: PathBuf,
    pub copy: Vec<String>,
    pub link: Vec<String>,
}

impl Worktree {
    pub fn new(tree: Tree) -> Self {
        Self { tree, setup: None, leftovers: None }
    }

    pub fn needs_setup(&self) -> bool {
        self.setup.is_none()
    }

    /// Makes its files those of `source`, whatever its last user left.
    pub fn reset(&mut self, source: &Snapshot, furnishing: &Furnishing) -> Result<()> {
        let tree = &self.tree;
        if self.needs_setup() {
            _ = fs::remove_dir_all(&tree.dir);
            _ = fs::remove_file(&tree.index);
            fs::create_dir_all(&tree.dir)
                .with_context(|| format!("cannot make the worktree {}", tree.dir.display()))?;
        } else {
            self.leftovers = Some(tree.snapshot()?.ignored).filter(|_| self.setup.as_ref().is_some_and(Vec::is_empty));
        }
        *tree.hold() = None;
        tree.reader().bytes(&["read-tree", "--reset", "-u", &source.tree])?;
        self.furnish(source, furnishing)?;
        self.give_git_folder()?;
        self.replay(&self.setup.clone().unwrap_or_default()).map(drop)
    }

    fn furnish(&mut self, source: &Snapshot, Furnishing { root, copy, link }: &Furnishing) -> Result<()> {
        let matching = |patterns: &'_ [String]| {
            let covered = Patterns::new(patterns);
            let ignored =
                source.ignored.iter().filter(|path| covered.cover(path) && !path.starts_with(crate::project::FOLDER));
            patterns.iter().chain(ignored).cloned().collect::<Vec<_>>()
        };
        let wanted = matching(copy)
            .into_iter()
            .map(|path| (path, false))
            .chain(matching(link).into_iter().map(|path| (path, true)));
        for (path, is_link) in wanted {
            let (from, to) = (root.join(&path), self.tree.dir.join(&path));
            if from.exists() && to.symlink_metadata().is_err() {
                fs::create_dir_all(to.parent().unwrap_or(&to))?;
                if is_link { symlink(from.canonicalize()?, &to) } else { copy_all(&from, &to) }
                    .with_context(|| format!("cannot give the worktree `{path}`"))?;
                self.tree.unseen.push(path);
            }
        }
        Ok(())
    }

    /// So that `git diff` and `git log` tell an agent what they tell the user.
    fn give_git_folder(&self) -> Result<()> {
        let git_dir = self.tree.dir.join(".git");
        _ = fs::remove_dir_all(&git_dir);
        let Some(repo) = &self.tree.vault.repo else { return Ok(()) };
        repo.imitate(&git_dir, "")?;
        fs::write(git_dir.join("objects/info/alternates"), git::quoted(&repo.common_dir.join("objects")) + "\n")?;
        let refs = repo.git.bytes(&[
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/remotes",
            "refs/tags",
        ])?;
        fs::write(git_dir.join("packed-refs"), refs)?;
        let head = repo.git.text(&["rev-parse", "--revs-only", "HEAD"])?;
        if !head.is_empty() {
            fs::write(git_dir.join("HEAD"), head + "\n")?;
        }
        // A rule such as `node_modules/` does not match a link.
        let exclude = git_dir.join("info/exclude");
        let furnished: String = self.tree.unseen.iter().map(|path| format!("\n/{path}")).collect();
        Ok(fs::write(&exclude, [fs::read(&exclude).unwrap_or_default(), furnished.into()].concat())?)
    }

    /// Call once `setup` has run on the files of `source`.
    pub fn finish_setup(&mut self, source: &Snapshot, ran_anything: bool) -> Result<()> {
        let mut changes = Vec::new();
        if ran_anything {
            changes = self.tree.compare(&source.tree, &self.tree.snapshot()?.tree)?.changes;
            self.tree.vault.blobs.keep(&self.tree.reader(), &changes)?;
        }
        self.setup = Some(changes);
        Ok(())
    }

    /// How it stands after a reset to `source`. What is ignored there stays ignored here.
    pub fn base(&self, source: &Snapshot) -> Result<Snapshot> {
        let known = self.leftovers.clone().map(|ignored| Snapshot { tree: source.tree.clone(), ignored });
        let mut base = known.map_or_else(|| self.tree.snapshot(), Ok)?;
        base.ignored.extend(source.ignored.iter().cloned());
        Ok(base)
    }

    /// Brings earlier work back. Gives the paths whose lines have since been changed by someone else.
    pub fn replay(&self, changes: &[Change]) -> Result<Vec<String>> {
        let (blobs, dir) = (&self.tree.vault.blobs, &self.tree.dir);
        let mut lost = blobs.collisions(dir, changes)?;
        let mut rebased = Vec::new();
        for change in changes {
            if !lost.contains(&change.path) {
                rebased.push(change.clone());
            } else if let Some(current) = blobs.take(&dir.join(&change.path))?
                && let Some(merged) = blobs.rebase(change, Some(current))?
            {
                lost.retain(|path| *path != change.path);
                rebased.push(merged);
            }
        }
        blobs.apply(dir, &rebased)?;
        Ok(lost)
    }

    /// The ignored paths of `source` that it has not got.
    pub fn lacks(&self, source: &Snapshot) -> Vec<String> {
        let lacked = |path: &&String| !path.starts_with(crate::project::FOLDER) && !self.tree.dir.join(path).exists();
        source.ignored.iter().filter(lacked).cloned().collect()
    }
}

fn copy_all(from: &Path, to: &Path) -> std::io::Result<()> {
    if !from.is_dir() {
        return fs::copy(from, to).map(drop);
    }
    fs::create_dir(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        let to = to.join(entry.file_name());
        if entry.file_type()?.is_symlink() {
            symlink(entry.path().read_link()?, to)
        } else {
            copy_all(&entry.path(), &to)
        }
    })
}
