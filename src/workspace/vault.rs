//! The git folder in which a run keeps its snapshots of one repo.

use super::git::{self, Git};
use super::repo::Repo;
use super::{Blobs, Tree};
use anyhow::Result;
use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

const SETTINGS: &str = "[core]\nautocrlf = false\nsafecrlf = false\nhooksPath = /dev/null\nignoreStat = false\n\
    untrackedCache = false\ntrustctime = true\ncheckStat = default\n[index]\nsparse = false\nskipHash = true\n[gc]\nauto = 0\n";
const NO_FILTERS: &str = "* -text -filter -ident -working-tree-encoding\n";

pub struct Vault {
    pub(super) git_dir: PathBuf,
    pub(super) repo: Option<Repo>,
    pub(super) mark: String,
    pub(super) blobs: Blobs,
}

impl Vault {
    /// Gives the user's tree. A vault that an earlier process left keeps its snapshots.
    pub fn open(git_dir: &Path, root: &Path, blobs: Blobs, mark: &str) -> Result<Tree> {
        let repo = Repo::at(root, mark)?;
        // What a killed git left, and the last process's view of the tree.
        for entry in fs::read_dir(git_dir).into_iter().flatten().flatten() {
            if entry.file_name() == "index" || entry.path().extension().is_some_and(|extension| extension == "lock") {
                fs::remove_file(entry.path())?;
            }
        }
        match &repo {
            Some(repo) => repo.imitate(git_dir, SETTINGS)?,
            None => git::init(git_dir, "sha1", SETTINGS)?,
        }
        fs::write(git_dir.join("info/attributes"), NO_FILTERS)?;
        let vault = Arc::new(Self { git_dir: git_dir.into(), repo, mark: mark.into(), blobs });
        let tree = Tree {
            vault: vault.clone(),
            dir: root.into(),
            index: git_dir.join("index"),
            unseen: Vec::new(),
            indexed: Arc::default(),
        };
        if let Some(repo) = &vault.repo {
            distrust(&tree, repo)?;
        }
        Ok(tree)
    }

    /// Sees only the vault's own objects, so that what it writes never rests on one that `git gc` may drop.
    pub(super) fn writer(&self, dir: &Path, index: &Path) -> Git {
        Git::at(dir)
            .marked(&self.mark)
            .env("GIT_DIR", &self.git_dir)
            .env("GIT_WORK_TREE", dir)
            .env("GIT_INDEX_FILE", index)
    }

    pub(super) fn reader(&self, dir: &Path, index: &Path) -> Git {
        let objects = self.repo.as_ref().map(|repo| git::quoted(&repo.common_dir.join("objects")));
        self.writer(dir, index).env("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects.unwrap_or_default())
    }
}

/// The user's index saves reading every file. This reads those for which it cannot vouch: staged,
/// converted by a filter, hidden from `git status`, in conflict, or a submodule.
fn distrust(tree: &Tree, repo: &Repo) -> Result<()> {
    let git = tree.reader();
    let head = repo.git.text(&["rev-parse", "--revs-only", "HEAD"])?;
    if head.is_empty() {
        return tree.read_anew(&git::fields(&git.bytes(&["ls-files", "-z"])?).collect::<Vec<_>>());
    }
    fs::write(tree.vault.git_dir.join("HEAD"), format!("{head}\n"))?;
    let staged = git.bytes(&["diff-index", "--cached", "--name-only", "-z", "HEAD", "--"])?;
    let mut doubtful: Vec<&[u8]> = git::fields(&staged).collect();

    let listing = git.bytes(&["ls-files", "--stage", "-v", "-z"])?;
    let mut plain = Vec::new();
    for entry in git::fields(&listing) {
        let mut halves = entry.splitn(2, |&byte| byte == b'\t');
        let (about, path) =
            (String::from_utf8_lossy(halves.next().unwrap_or_default()), halves.next().unwrap_or_default());
        match about.split(' ').collect::<Vec<_>>()[..] {
            ["H", mode, id, "0"] if mode != "160000" => plain.push((format!("{id}\n"), path)),
            _ => doubtful.push(path),
        }
    }
    let ids: String = plain.iter().map(|(id, _)| id.as_str()).collect();
    let sizes = git.feed(&["cat-file", "--buffer", "--batch-check=%(objectsize)"], ids.as_bytes())?;
    for ((_, path), size) in plain.iter().zip(String::from_utf8_lossy(&sizes).lines()) {
        let on_disk = tree.dir.join(OsStr::from_bytes(path)).symlink_metadata().map(|file| file.len());
        if on_disk.ok() != size.parse().ok() {
            doubtful.push(path);
        }
    }
    tree.read_anew(&doubtful)
}
