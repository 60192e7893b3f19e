//! What a pull request has to do with this checkout's earlier runs. They are matched by its number,
//! since its address changes with the repo's name.

use crate::forge::Review;
use crate::model::{RunStatus, Ticket};
use crate::resolve::answered_comments;
use crate::store::{Runs, pull_requests};
use std::collections::HashSet;
use std::path::Path;

/// Finds the comments that were handled, which the forge cannot tell where flow posts no replies.
/// A comment counts if a writer has replied to it, and the run has published whatever that changed.
pub fn handled_comments(root: &Path, review: &Review) -> HashSet<String> {
    let mut handled = HashSet::new();
    for run in Runs::of(root).list() {
        let ticket = run.header().and_then(|header| header.ticket);
        let Some(Ticket::PullRequest { number, .. }) = ticket else {
            continue;
        };
        if number == review.number
            && let Ok(state) = run.state()
            && state.status == RunStatus::Succeeded
            && !state.undone
            && state.settings.overrides.publish
        {
            handled.extend(answered_comments(&state, &run.folder).unwrap_or_default());
        }
    }
    handled
}

/// Notes whether the pull request is open, under each address that a run knows it by.
pub fn note_state(root: &Path, review: &Review) {
    pull_requests::note_seen(&review.url, review.state);
    for run in Runs::of(root).list() {
        let branch = run.header().and_then(|header| header.branch);
        if branch.is_some_and(|branch| branch.name == review.branch)
            && let Ok(state) = run.state()
            && let Some((_, known)) = state
                .branches
                .pull_requests()
                .find(|(repo, _)| repo.is_project())
            && known.number == review.number
        {
            pull_requests::note_seen(&known.url, review.state);
        }
    }
}
