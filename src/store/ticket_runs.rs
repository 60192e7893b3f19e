//! Finds a run by the number of its issue or pull request.

use super::Run;
use crate::model::Ticket;

/// The newest of `runs`, which are oldest first, that `412`, `issue-412` or `pr-431` stands for.
pub fn newest_of<'a>(runs: &'a [Run], word: &str) -> Option<&'a Run> {
    let (kind, number) = word.split_once('-').unwrap_or(("", word));
    let number: u64 = number.parse().ok().filter(|_| !number.starts_with('0'))?;
    if !["", "issue", "pr"].contains(&kind) {
        return None;
    }
    let has_opened = |run: &Run| {
        let state = run.state();
        state.is_ok_and(|state| {
            state
                .branches
                .pull_requests()
                .any(|(_, pull)| pull.number == number)
        })
    };
    runs.iter().rev().find(|run| {
        let header = run.header().unwrap_or_default();
        let ticket = header.ticket.filter(|ticket| ticket.number() == number);
        let is_named = match ticket {
            Some(Ticket::Issue { .. }) => kind != "pr",
            Some(Ticket::PullRequest { .. }) => kind != "issue",
            None => false,
        };
        is_named || (kind != "issue" && header.branch.is_some() && has_opened(run))
    })
}
