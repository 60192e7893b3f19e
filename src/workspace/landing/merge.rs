//! Merges two changes to one file.

use crate::git::Git;
use crate::model::{Blob, Change, FileMode};
use crate::workspace::Blobs;
use crate::workspace::blobs::LARGE_FILE;
use crate::workspace::filesystem::files;
use anyhow::{Context, Result};

/// Adapts `change` to a file that is now at `current`. It gives `None` for a conflict.
pub fn rebase(blobs: &Blobs, change: &Change, current: Option<Blob>) -> Result<Option<Change>> {
    let is_current = |version: &Option<Blob>| have_same_content(blobs, &current, version);
    let after = if is_current(&change.before)? {
        change.after.clone()
    } else if is_current(&change.after)? {
        current.clone()
    } else if let (Some(ours), Some(base), Some(theirs)) = (&current, &change.before, &change.after)
        && let Some(merged) = merge(blobs, ours, base, theirs)?
    {
        Some(merged)
    } else {
        return Ok(None);
    };
    Ok(Some(change.between(current, after)))
}

/// Gives `None` for a conflict, and for a binary file, which git refuses in the same way.
fn merge(blobs: &Blobs, ours: &Blob, base: &Blob, theirs: &Blob) -> Result<Option<Blob>> {
    let may_be_text = |blob: &Blob| {
        blob.mode != FileMode::Link && blobs.size(blob).is_some_and(|size| size <= LARGE_FILE)
    };
    if ![ours, base, theirs].into_iter().all(may_be_text) {
        return Ok(None);
    }
    let arguments = ["merge-file", "--stdout", &ours.id, &base.id, &theirs.id];
    let mut command = Git::at(&blobs.0).feeding(&arguments, &[])?;
    let merged = command.output().context("cannot run git to merge a file")?;
    if !merged.status.success() {
        return Ok(None);
    }
    let id = blobs.add(&merged.stdout[..], merged.stdout.len() as u64)?;
    let with_mode = if base.mode == theirs.mode {
        ours
    } else {
        theirs
    };
    Ok(Some(Blob {
        id,
        ..with_mode.clone()
    }))
}

/// Ids alone cannot tell, since the journal of a SHA-256 repo has other ids for the same content.
fn have_same_content(blobs: &Blobs, ours: &Option<Blob>, theirs: &Option<Blob>) -> Result<bool> {
    let (Some(ours), Some(theirs)) = (ours, theirs) else {
        return Ok(ours == theirs);
    };
    if (ours.mode == FileMode::Link) != (theirs.mode == FileMode::Link) {
        return Ok(false);
    }
    if ours.id == theirs.id {
        return Ok(true);
    }
    let are_stored = blobs.size(ours).is_some() && blobs.size(theirs).is_some();
    Ok(are_stored && files::have_same_bytes(&blobs.path(ours), &blobs.path(theirs))?)
}
