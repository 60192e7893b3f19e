//! Has a run that will be published start from what the remote has now.

use super::upstream::Upstream;
use crate::engine::State;
use crate::run::branch::{fast_forward, lock_note};
use crate::run::runtime::with_launcher;
use crate::text::count;
use crate::workspace::Branches;
use anyhow::Result;

/// Fetches, and moves the project's start. It gives a sentence that says so, if the start has moved.
/// `is_named` says that the user has named the branch, and so means the remote's if there is one.
pub fn start_fresh(state: &mut State, is_named: bool) -> Result<Option<String>> {
    let Some(mut branch) = state.header.branch.clone() else {
        return Ok(None);
    };
    let (name, start) = (&branch.name, &mut branch.starts[0]);
    let root = &state.header.project.root;
    let branches = Branches::of(root);
    let note = lock_note(root, name)?;
    note.clear_locks(None)?;
    let upstream = with_launcher(async |launcher| {
        let upstream = Upstream::list(state, start, launcher).await?;
        upstream.fetch(&note, launcher).await?;
        Ok(upstream)
    })?;

    let before = start.commit.clone();
    let may_continue = is_named && (start.follows_base || start.base.is_none());
    let theirs = match &upstream.branch {
        Some(theirs) if may_continue => {
            let commit = theirs.commit.clone();
            start.on_remote = Some(commit.clone());
            start.commit = fast_forward(&branches, name, commit, &state.header.id, &note)?;
            (start.base, start.is_new, start.follows_base) = (None, false, false);
            theirs
        }
        _ if start.follows_base && branches.holds(&upstream.base.commit, &before)? => {
            start.commit.clone_from(&upstream.base.commit);
            &upstream.base
        }
        _ => return Ok(None),
    };
    start.subjects = branches.subjects(&start.commit)?;
    let news = branches.count_beyond(&start.commit, &before)?;
    let said = (start.commit != before).then(|| {
        let commits = count(news, "commit");
        format!("{}, which has {commits} that yours lacks", theirs.name())
    });
    state.header.branch = Some(branch);
    Ok(said)
}
