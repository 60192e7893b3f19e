//! Shows changes as a patch.

use crate::disk::Temporary;
use crate::git::{self, Git};
use crate::model::{Blob, Change};
use crate::workspace::Blobs;
use crate::workspace::blobs::LARGE_FILE;
use anyhow::Result;

/// Makes a patch for `git apply`, with `prefix` before each path. A file that a patch cannot hold
/// is named in a comment above it.
pub fn patch(blobs: &Blobs, changes: &[Change], prefix: &str) -> Result<Vec<u8>> {
    let mut patch = Vec::new();
    let mut shown = Vec::new();
    for change in changes {
        if can_be_shown(blobs, change) {
            shown.push(change);
        } else {
            patch.extend(note(blobs, change, prefix).into_bytes());
        }
    }
    if !shown.is_empty() {
        let source = format!("--src-prefix=a/{prefix}");
        let destination = format!("--dst-prefix=b/{prefix}");
        patch.extend(diff(blobs, &shown, &["--binary", &source, &destination])?);
    }
    Ok(patch)
}

pub fn can_be_shown(blobs: &Blobs, change: &Change) -> bool {
    let fits = |blob: &Blob| blobs.size(blob).is_some_and(|size| size <= LARGE_FILE);
    change.versions().all(fits)
}

fn note(blobs: &Blobs, change: &Change, prefix: &str) -> String {
    let place = |version: &Option<Blob>| match version {
        None => "none".into(),
        Some(blob) if blobs.size(blob).is_none() => "not kept".into(),
        Some(blob) => format!("blobs/{}", blob.id),
    };
    let path = format!("{prefix}{}", change.path);
    let before = place(&change.before);
    let after = place(&change.after);
    format!("# {path:?} has changed, and cannot be shown. Before: {before}. After: {after}.\n")
}

/// Has git compare two indexes in a throwaway repo.
pub fn diff(blobs: &Blobs, changes: &[&Change], options: &[&str]) -> Result<Vec<u8>> {
    // A run must not fail for want of a temporary folder.
    let scratch = Temporary::new("patch")
        .or_else(|error| Temporary::inside(&blobs.0, "patch").map_err(|_| error))?;
    let settings = "[core]\nbare = true\nquotePath = false\ncompression = 0\n";
    git::init(scratch.path(), "sha1", settings)?;
    let git = Git::at(&blobs.0).env("GIT_DIR", scratch.path());

    let before = git
        .clone()
        .env("GIT_INDEX_FILE", scratch.path().join("before"));
    let after = git.env("GIT_INDEX_FILE", scratch.path().join("after"));
    let write_old_tree = || {
        fill_index(&before, changes, |change| &change.before)?;
        before.text(&["write-tree"])
    };
    let (old_tree, filled) = rayon::join(write_old_tree, || {
        fill_index(&after, changes, |change| &change.after)
    });
    filled?;
    let compare = ["diff-index", "--cached", "--find-renames"];
    after.bytes(&[&compare[..], options, &[&old_tree?]].concat())
}

/// Puts one side of each change into git's index.
fn fill_index(git: &Git, changes: &[&Change], side: fn(&Change) -> &Option<Blob>) -> Result<()> {
    let mut files = Vec::new();
    let mut names = String::new();
    for change in changes {
        if let Some(blob) = side(change) {
            files.push((&change.path, blob.mode.octal()));
            names += &format!("{}\n", blob.id);
        }
    }
    let store = ["hash-object", "-w", "--no-filters", "--stdin-paths"];
    let ids = git.feed(&store, names.as_bytes())?;
    let ids = String::from_utf8_lossy(&ids);
    let entries = files
        .iter()
        .zip(ids.lines())
        .map(|((path, mode), id)| format!("{mode} {id}\t{path}"));
    git.feed(
        &["update-index", "-z", "--index-info"],
        &git::joined(entries),
    )?;
    Ok(())
}
