//! Points a worktree at its checkout again, after the user has moved or renamed that.

use super::retarget::Retarget;
use crate::disk::{self, read_plain, remove_all};
use crate::model::Placement;
use crate::workspace::Tree;
use crate::workspace::filesystem::files;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::path::Path;

/// These files of a worktree's repo name the user's repo by its full path.
const GIT_FILES: [&str; 2] = [".git/config", ".git/objects/info/alternates"];

/// It does nothing unless the worktree was made from a checkout at another path.
pub fn relocate(checkout: &Tree, placement: &Placement) -> Result<()> {
    let (Some(dir), Some(mut base)) = (&placement.worktree, checkout.load(placement)?) else {
        return Ok(());
    };
    let Some(provisions) = &mut base.provisions else {
        return Ok(());
    };
    let root = &checkout.dir;
    let Some((old_root, _)) = provisions.moves.first().filter(|(old, _)| old != root) else {
        return Ok(());
    };

    let retarget = Retarget::new(vec![(old_root.clone(), root.clone())]);
    let own_repo = OsString::new();
    for repo in base.snapshot.repos.iter().chain([&own_repo]) {
        for name in GIT_FILES {
            rewrite(dir, &dir.join(repo).join(name), &retarget)?;
        }
    }
    let keys = OsString::from(".git/git-crypt");
    for path in provisions.paths.iter().chain([&keys]) {
        relink(&dir.join(path), &root.join(path))?;
    }
    // Saving comes last, so that all of this is done again after a crash.
    provisions.moves.insert(0, (root.clone(), dir.clone()));
    checkout.replace_base(&base, placement)
}

fn rewrite(worktree: &Path, file: &Path, retarget: &Retarget) -> Result<()> {
    // An agent may have put a link in the place of any folder on the way.
    if files::file_above(worktree, file).is_some() {
        return Ok(());
    }
    let text = read_plain(file).unwrap_or_default();
    let Some(moved) = retarget.text(text.as_bytes()) else {
        return Ok(());
    };
    remove_all(file)?;
    disk::write(file, moved)
}

fn relink(link: &Path, original: &Path) -> Result<()> {
    let is_broken = link.is_symlink() && !link.exists();
    let Some(target) = original.canonicalize().ok().filter(|_| is_broken) else {
        return Ok(());
    };
    remove_all(link)?;
    std::os::unix::fs::symlink(target, link)
        .with_context(|| format!("cannot make the link {}", link.display()))
}
