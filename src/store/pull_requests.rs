//! What has become of each pull request, as flow has last seen it. Several runs may share one, and
//! it outlives them, so no journal can hold this.

use crate::disk;
use crate::folder::digest;
use crate::model::{PullRequestState, state_folder};
use anyhow::Result;
use std::path::PathBuf;

pub fn folder() -> Result<PathBuf> {
    Ok(state_folder()?.join("pull-requests"))
}

fn file(url: &str) -> Result<PathBuf> {
    Ok(folder()?.join(digest(url.as_bytes())))
}

/// A pull request is open until flow has seen otherwise.
pub fn last_seen(url: &str) -> PullRequestState {
    let word = file(url).ok().and_then(|file| disk::read_plain(&file).ok());
    let mut finished = [PullRequestState::Merged, PullRequestState::Closed].into_iter();
    finished
        .find(|state| word.as_deref() == Some(state.name()))
        .unwrap_or_default()
}

/// Only lists show the note, so a failure to write it stops no run.
pub fn note_seen(url: &str, state: PullRequestState) {
    if last_seen(url) != state {
        _ = file(url).and_then(|file| {
            disk::make_folder(file.parent().unwrap_or(&file))?;
            disk::write(&file, state.name())
        });
    }
}
