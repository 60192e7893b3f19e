//! Brings a local branch up to what has been fetched, before a run begins.

use crate::model::Problem;
use crate::workspace::{Branches, LockNote, blob_id};
use anyhow::{Context, Result, ensure};
use std::path::Path;

/// Gives the note on git's locks. The run has no folder yet, so it is cached by repo and branch.
pub fn lock_note(root: &Path, branch: &str) -> Result<LockNote> {
    let folder = crate::model::cache_folder()?.join("git-locks");
    std::fs::create_dir_all(&folder)
        .with_context(|| format!("cannot make {}", folder.display()))?;
    let id = blob_id(format!("{}\n{branch}", root.display()).as_bytes());
    Ok(LockNote(folder.join(format!("{id}.json"))))
}

/// Fast-forwards the local branch to `theirs` if it is behind, and gives its tip.
pub fn fast_forward(
    branches: &Branches,
    name: &str,
    theirs: String,
    run: &str,
    note: &LockNote,
) -> Result<String> {
    let ours = branches.tip(name)?;
    if let Some(ours) = &ours {
        if branches.contains(ours, &theirs)? {
            return Ok(ours.clone());
        }
        ensure!(
            branches.contains(&theirs, ours)?,
            Problem::new(format!(
                "your branch {name} has commits that the remote lacks, and the other way round"
            ))
            .help("merge the two, or rename yours with `git branch -m`")
        );
    }
    branches.change(name, ours.as_deref(), Some(&theirs), run, note)?;
    Ok(theirs)
}
