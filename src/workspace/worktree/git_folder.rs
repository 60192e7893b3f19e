//! Makes a worktree a repo of its own that borrows the user's objects. The user's `.git` never
//! hears of it, and `git status`, `git diff` and `git log` tell an agent what they would tell the
//! user.

use crate::workspace::checkout::Checkout;
use crate::workspace::filesystem::{Stat, files};
use crate::workspace::repo::Repo;
use crate::workspace::{Snapshot, Tree};
use crate::{disk, git};
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Makes a repo of the worktree, and of each `inner` folder that is a repo in the checkout. If the
/// worktree `has_own_head`, [`set_head`] must follow.
pub(super) fn make_repos(
    checkout: &Checkout,
    dir: &Path,
    inner: &[OsString],
    provided: &[OsString],
    has_own_head: bool,
) -> Result<()> {
    let cannot = |folder: &Path| format!("cannot make a repo of {}", folder.display());
    if let Some(repo) = &checkout.repo {
        make_repo(repo, dir, provided).with_context(|| cannot(dir))?;
        if !has_own_head {
            copy_head(repo, dir).with_context(|| cannot(dir))?;
        }
    }
    for path in inner
        .iter()
        .filter(|path| files::is_folder(&checkout.root.join(path)))
    {
        let folder = dir.join(path);
        if files::file_above(dir, &folder.join(".git")).is_some() {
            continue;
        }
        // To git, a submodule with no folder has been deleted.
        fs::create_dir_all(&folder).with_context(|| cannot(&folder))?;
        // A repo inside the checkout may be broken, and is then a plain folder here.
        if let Ok(Some(repo)) = checkout.repo_at(Path::new(path)) {
            make_repo(&repo, &folder, &[])
                .and_then(|()| copy_head(&repo, &folder))
                .with_context(|| cannot(&folder))?;
        }
    }
    Ok(())
}

fn make_repo(repo: &Repo, dir: &Path, provided: &[OsString]) -> Result<()> {
    let git_dir = dir.join(".git");
    disk::remove_all(&git_dir)?;
    repo.share_rules(&git_dir, "")?;
    git::borrow_objects(&git_dir, &repo.common_dir)?;
    let list = [
        "for-each-ref",
        "--format=%(objectname) %(refname)",
        "refs/heads",
        "refs/remotes",
        "refs/tags",
    ];
    fs::write(git_dir.join("packed-refs"), repo.git.bytes(&list)?)?;
    repo.lend_keys(&git_dir)?;
    // A rule such as `node_modules/` does not match a link, and a dependency may have no rule at
    // all.
    let exclude = git_dir.join("info/exclude");
    let mut rules = if Stat::at(&exclude).is_some() {
        fs::read(&exclude)?
    } else {
        Vec::new()
    };
    for path in provided
        .iter()
        .map(|path| path.as_bytes())
        .filter(|path| !path.contains(&b'\n'))
    {
        rules.extend(b"\n/");
        for &byte in path {
            if br"*?[\ ".contains(&byte) {
                rules.push(b'\\');
            }
            rules.push(byte);
        }
    }
    write_anew(&exclude, rules)
}

/// Gives the new repo at `dir` the `HEAD` and the index of `repo`.
fn copy_head(repo: &Repo, dir: &Path) -> Result<()> {
    let git_dir = dir.join(".git");
    if let Some(head) = repo.head()? {
        write_anew(&git_dir.join("HEAD"), head + "\n")?;
    }
    for (name, _) in files::entries(&repo.git_dir)? {
        if name == "index" || name.as_bytes().starts_with(b"sharedindex.") {
            copy_with_its_time(&repo.git_dir.join(&name), &git_dir.join(&name))?;
        }
    }
    Ok(())
}

/// Makes `commit` what git compares the `files` of a worktree with, whose repo has just been made.
pub(super) fn set_head(tree: &Tree, commit: &str, files: &Snapshot) -> Result<()> {
    let Some(repo) = &tree.checkout.repo else {
        return Ok(());
    };
    let (git, git_dir) = (tree.git(), tree.dir.join(".git"));
    write_anew(&git_dir.join("HEAD"), format!("{commit}\n"))?;
    let index = repo.index_of(commit, &git, &git_dir);
    let index = index.map_err(|error| git::explain_if_dropped(&git, commit, error))?;
    index.write(&git_dir.join("index"), &tree.dir, |it| files.exact_copy(it))?;
    let left_out = repo.left_out(commit)?;
    let absent = left_out
        .iter()
        .filter(|path| Stat::at(&tree.dir.join(path)).is_none());
    git.skip_files(absent.map(|path| path.as_bytes()))
}

/// Moves the `HEAD` of the worktree at `dir` on to `commit`, whose index is in the file `index`.
pub fn move_head(dir: &Path, commit: &str, index: &Path) -> Result<()> {
    let git_dir = dir.join(".git");
    // An agent may have put a link or a folder in the place of anything in here.
    if !files::is_folder(&git_dir) {
        return Ok(());
    }
    // Both are written under a name of flow's own. So flow never needs `index.lock`, which may be
    // the user's, and never leaves it behind.
    let draft = git_dir.join("flow-draft");
    let put = |name: &str| {
        let path = git_dir.join(name);
        if files::is_folder(&path) {
            disk::remove_all(&path)?;
        }
        anyhow::Ok(fs::rename(&draft, path)?)
    };
    write_anew(&draft, format!("{commit}\n"))?;
    put("HEAD")?;
    copy_with_its_time(index, &draft)?;
    put("index")
}

/// ext4 sends a file that is overwritten to the disk at once, and its removal has to wait for that.
fn write_anew(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    disk::remove_all(path)?;
    disk::write(path, content)
}

/// git trusts an entry of the index only if its file is older than the index.
fn copy_with_its_time(from: &Path, to: &Path) -> std::io::Result<()> {
    let mut from = File::open(from)?;
    let mut to = File::create(to)?;
    std::io::copy(&mut from, &mut to)?;
    to.set_modified(from.metadata()?.modified()?)
}
