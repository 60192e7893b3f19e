//! Shows changes as one patch, or file by file for a review.

use crate::disk::Temporary;
use crate::git::{self, Git};
use crate::model::{Blob, Change};
use crate::workspace::Blobs;
use crate::workspace::blobs::LARGE_FILE;
use anyhow::{Context, Result};
use std::collections::HashMap;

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

fn can_be_shown(blobs: &Blobs, change: &Change) -> bool {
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
fn diff(blobs: &Blobs, changes: &[&Change], options: &[&str]) -> Result<Vec<u8>> {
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

pub struct FileDiff {
    pub path: String,
    /// The old path of a file that was renamed.
    pub former_path: Option<String>,
    pub before: Option<Blob>,
    pub after: Option<Blob>,
    /// The unified diff from its first `@@` on. A binary, large or unstored file has none.
    pub hunks: Option<String>,
}

/// Gives a diff for each change, or for each two that make a rename, in the order of their paths.
pub fn file_diffs(blobs: &Blobs, changes: &[Change]) -> Result<Vec<FileDiff>> {
    let (shown, others): (Vec<&Change>, Vec<&Change>) = changes
        .iter()
        .partition(|change| can_be_shown(blobs, change));
    let mut files: Vec<FileDiff> = others.into_iter().map(FileDiff::of).collect();
    if !shown.is_empty() {
        let output = diff(blobs, &shown, &["--raw", "-z", "--patch"])?;
        let by_path = shown.iter().map(|&change| (change.path.as_str(), change));
        let read = read(&String::from_utf8_lossy(&output), by_path.collect());
        files.extend(read.context("git has printed a diff that flow cannot read")?);
    }
    files.sort_by(|ours, theirs| ours.path.cmp(&theirs.path));
    Ok(files)
}

/// Gives the old path of each file that was renamed, by its new path.
pub fn renames(blobs: &Blobs, changes: &[Change]) -> Result<HashMap<String, String>> {
    let mut ends: Vec<&Change> = changes.iter().collect();
    ends.retain(|change| change.versions().count() == 1 && can_be_shown(blobs, change));
    if ends.iter().all(|it| it.before.is_none()) || ends.iter().all(|it| it.after.is_none()) {
        return Ok(HashMap::new());
    }
    let listing = diff(blobs, &ends, &["--name-status", "-z", "--diff-filter=R"])?;
    let listing = String::from_utf8_lossy(&listing);
    let fields: Vec<&str> = listing.split('\0').collect();
    let entries = fields.chunks_exact(3);
    Ok(entries.map(|it| (it[2].into(), it[1].into())).collect())
}

/// Counts the lines added and removed. A file whose lines cannot be shown counts as a line for each
/// 80 bytes, and any file as at least one.
pub fn changed_lines(blobs: &Blobs, changes: &[Change]) -> Result<usize> {
    let size = |file: &FileDiff| {
        let versions = file.before.iter().chain(&file.after);
        let bytes: u64 = versions.filter_map(|blob| blobs.size(blob)).sum();
        let lines = file
            .hunks
            .as_ref()
            .map(|_| file.count('+') + file.count('-'));
        lines.unwrap_or((bytes / 80) as usize).max(1)
    };
    Ok(file_diffs(blobs, changes)?.iter().map(size).sum())
}

impl FileDiff {
    /// Counts the lines of the diff that begin with `sign`.
    pub fn count(&self, sign: char) -> usize {
        let lines = self.hunks.iter().flat_map(|hunks| hunks.lines());
        lines.filter(|line| line.starts_with(sign)).count()
    }

    fn of(change: &Change) -> Self {
        Self {
            path: change.path.clone(),
            former_path: None,
            before: change.before.clone(),
            after: change.after.clone(),
            hunks: None,
        }
    }
}

/// git lists the files, and then their patches in the same order. Only the list has paths that
/// cannot be mistaken.
fn read(output: &str, mut changes: HashMap<&str, &Change>) -> Option<Vec<FileDiff>> {
    let (list, patches) = output.split_once("\0\0").unwrap_or_default();
    let mut fields = list.split_terminator('\0');
    let mut patches = patches.split("\ndiff --git ").map(hunks);
    let mut files = Vec::new();
    while let Some(summary) = fields.next() {
        let status = summary.rsplit(' ').next()?;
        let mut file = FileDiff::of(changes.remove(fields.next()?)?);
        file.hunks = patches.next()?;
        if status.starts_with('R') {
            let new = changes.remove(fields.next()?)?;
            file.former_path = Some(std::mem::replace(&mut file.path, new.path.clone()));
            file.after.clone_from(&new.after);
        } else if status == "T" {
            // A file that became a link has a patch that removes it, and one that adds the link.
            let both = file.hunks.zip(patches.next()?);
            file.hunks = both.map(|(removal, addition)| removal + &addition);
        }
        files.push(file);
    }
    // git passes over a path that it would not track, such as one with `.GIT` in it.
    files.extend(changes.into_values().map(FileDiff::of));
    Some(files)
}

fn hunks(patch: &str) -> Option<String> {
    match patch.split_once("\n@@ ") {
        Some((_, rest)) => Some(format!("@@ {}\n", rest.strip_suffix('\n').unwrap_or(rest))),
        None => (!patch.contains("\nBinary files ")).then(String::new),
    }
}
